// What a report says of many hosts.
#pragma once

#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// "a, b, c", or the first ten "and 990 more".
std::string some_of(const std::vector<std::string>& names);
// One for each machine, in order.
std::vector<std::string> host_names(const Profile& profile);
void note_shared_names(Profile& profile);
// A sentence for the hosts that are late, and one for the silent, if there are any.
std::vector<std::string> absence_lines(const Profile& profile);

}  // namespace oprof
