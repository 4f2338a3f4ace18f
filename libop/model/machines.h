// A Profile has a Host for each boot of a machine. A name does not tell which are one machine's:
// cloned boards and cloud images share theirs.
#pragma once

#include <span>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Sets each host's `machine`. `spans` has each one's time, from its first sample to its last.
void tell_machines_apart(std::vector<Host>& hosts, std::span<const TimeRange> spans);
// Those times, by the profile's coverage.
std::vector<TimeRange> spans_of_hosts(const Profile& profile);
// The first boot of each.
std::vector<HostId> machines_among(const std::vector<Host>& hosts);

}  // namespace oprof
