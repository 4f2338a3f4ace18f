#pragma once

#include <span>
#include <string>

#include "libop/model/damage.h"

namespace oprof {

// "samples from A to B are missing: CAUSE". It may hold any bytes.
std::string describe(const Damage& file);

// Names on stderr each file that could not be read. Gives the exit status: kExitDamaged, or 0.
[[nodiscard]] int report_damage(std::span<const Damage> damage);

}  // namespace oprof
