// --own-code: the program's own source, as against libraries, the kernel and the code that was
// inlined from standard libraries and dependencies.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/sources.h"

namespace oprof {

// By LocationId: whether it has a frame in the program's own source. From then on `sources` shows
// only those frames of such a location.
std::vector<bool> find_own_code(const Profile& profile, Sources& sources);

// Leaves in each stack only the locations that are own, so that the innermost one is charged with
// the rest. With `by_source`, one that lies in a library's function, such as a lambda inlined into
// std::sort, goes by the outermost own function there.
void keep_own_code(Profile& profile, Sources& sources, const std::vector<bool>& own,
                   bool by_source);

}  // namespace oprof
