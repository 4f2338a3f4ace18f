#include "libop/present/damage.h"

#include <fmt/format.h>

#include "libop/base/console.h"

namespace oprof {

int report_damage(std::span<const Damage> damage) {
  for (const Damage& file : damage) {
    const std::string time = file.range.empty()
                                 ? ""
                                 : fmt::format(" from {} to {}", format_time(file.range.begin),
                                               format_time(file.range.end));
    warn(fmt::format("samples{} are missing: {} is damaged: {}", time, file.path, file.cause));
  }
  if (damage.empty()) return 0;
  note("Restore what is damaged, or move it away to accept the loss.");
  return kExitDamaged;
}

}  // namespace oprof
