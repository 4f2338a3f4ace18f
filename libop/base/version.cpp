#include "libop/base/version.h"

#include <fmt/format.h>

namespace oprof {

std::string_view version() { return OPROF_VERSION; }

std::string version_line(std::string_view program) {
  return fmt::format("{}: oprofile {} compiled on {}", program, version(), __DATE__);
}

}  // namespace oprof
