#include "control/command/preload.h"

#include <fmt/format.h>

#include <cstdlib>

#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {

std::string preload_variable(const std::string& library) {
  const std::string expected = parent_directory(own_directory()) + "/lib/oprof/" + library;
  const std::optional<std::string> path = real_path(expected);
  if (!path) throw Error(expected + " is missing", "install oprof again");
  if (path->find_first_of(" :") != std::string::npos) {
    throw Error("LD_PRELOAD cannot name " + *path,
                "install oprof where the path has no space or colon");
  }
  const char* const others = std::getenv("LD_PRELOAD");
  if (others == nullptr || *others == '\0') return "LD_PRELOAD=" + *path;
  return fmt::format("LD_PRELOAD={}:{}", others, *path);
}

}  // namespace oprof
