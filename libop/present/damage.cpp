#include "libop/present/damage.h"

#include <fmt/format.h>

#include "libop/base/console.h"

namespace oprof {

std::string describe(const Damage& file) {
  const std::string time = file.range.empty()
                               ? ""
                               : fmt::format(" from {} to {}", format_time(file.range.begin),
                                             format_time(file.range.end));
  return fmt::format("samples{} are missing: {}", time, file.cause);
}

int report_damage(std::span<const Damage> damage) {
  for (const Damage& file : damage) warn(describe(file));
  if (damage.empty()) return 0;
  note("Restore what is damaged, or move it away to accept the loss.");
  return kExitDamaged;
}

}  // namespace oprof
