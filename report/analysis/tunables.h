// The kernel's settings in a profile, which needs Detail::tunables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

struct TunableChange {
  const Tunable* after = nullptr;
  const Tunable* before = nullptr;

  // "vm.swappiness changed from 60 to 10". Printable.
  [[nodiscard]] std::string describe() const;
};

// In order of time.
std::vector<TunableChange> tunable_changes(const Profile& profile);
// Each as it was at the end, with the value before if it changed. By host and name.
std::vector<TunableChange> last_tunables(const Profile& profile);

struct TunableDifference {
  std::string name;
  std::string before;
  std::string after;

  [[nodiscard]] std::string describe() const;  // Printable.
};

// Of those that both have, as each profile ended. By name.
std::vector<TunableDifference> tunable_differences(const Profile& baseline, const Profile& changed);

}  // namespace oprof
