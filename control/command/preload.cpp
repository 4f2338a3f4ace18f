#include "control/command/preload.h"

#include <fmt/format.h>

#include <cstdlib>

#include "libop/base/error.h"
#include "libop/base/own_library.h"

namespace oprof {

std::string preload_variable(const std::string& library, Preload place) {
  const std::string path = own_library(library);
  if (path.find_first_of(" :") != std::string::npos) {
    throw Error("LD_PRELOAD cannot name " + path,
                "install oprof where the path has no space or colon");
  }
  const char* const others = std::getenv("LD_PRELOAD");
  if (others == nullptr || *others == '\0') return "LD_PRELOAD=" + path;
  return place == Preload::kFirst ? fmt::format("LD_PRELOAD={}:{}", path, others)
                                  : fmt::format("LD_PRELOAD={}:{}", others, path);
}

}  // namespace oprof
