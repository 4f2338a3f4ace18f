#pragma once

#include <span>

#include "libop/model/damage.h"

namespace oprof {

// Names on stderr each file that could not be read. Gives the exit status: kExitDamaged, or 0.
[[nodiscard]] int report_damage(std::span<const Damage> damage);

}  // namespace oprof
