// The copies of binaries under DIR/images, and which profiles use them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/base/time.h"
#include "libop/session/directory.h"

namespace oprof {

struct KeptImage {
  std::vector<std::string> paths;  // The copy, and its debug files.
  std::uint64_t bytes = 0;
  WallTime copied = 0;
  WallTime last_used = 0;  // The end of the latest segment that names it; 0 if none does.
  bool permanent = false;  // A profile that never expires uses it.
};

// By content id. Only the files are looked at, and only those named as we name them.
using KeptImages = std::map<std::string, KeptImage>;
KeptImages list_kept_images(const SessionPaths& session);

// Opens every segment of every profile, to fill in `last_used` and `permanent`.
void find_image_uses(const SessionPaths& session, KeptImages& images);

void remove_kept_image(const KeptImage& image);

}  // namespace oprof
