#pragma once

#include <span>

#include "libop/query/profile.h"

namespace oprof {

// The exit status of a command whose answer lacks what damaged files held.
inline constexpr int kExitDamaged = 4;

// Names on stderr each file that could not be read. Gives the exit status: kExitDamaged, or 0.
[[nodiscard]] int report_damage(std::span<const Damage> damage);

}  // namespace oprof
