#pragma once

#include <sys/types.h>

#include <string>

namespace oprof {

// Packs the regular files under `root`. The file at `path` is replaced only on success.
void pack_archive(const std::string& root, const std::string& path, mode_t mode);

}  // namespace oprof
