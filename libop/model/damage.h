#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

// The exit status of a command whose answer lacks what damaged files held.
inline constexpr int kExitDamaged = 4;

// A stored file that could not be read, in whole or in part. The rest of the answer stands.
struct Damage {
  std::string path;
  std::string cause;  // It names the file.
  TimeRange range;    // Holds the time that is missing; empty if that is not known.

  bool operator==(const Damage&) const = default;
};

// Keeps one entry for each file.
inline void add_damage(std::vector<Damage>& all, Damage damage) {
  const auto known = std::ranges::find(all, damage.path, &Damage::path);
  if (known == all.end()) return all.push_back(std::move(damage));
  known->range = known->range.spanning(damage.range);
}

}  // namespace oprof
