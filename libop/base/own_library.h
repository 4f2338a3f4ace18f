#pragma once

#include <optional>
#include <string>

#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {

// The path of a library that we install for other programs to load. Throws if it is missing.
inline std::string own_library(const std::string& name) {
  const std::string expected = parent_directory(own_directory()) + "/lib/oprof/" + name;
  const std::optional<std::string> path = real_path(expected);
  if (!path) throw Error(expected + " is missing", "install oprof again");
  return *path;
}

}  // namespace oprof
