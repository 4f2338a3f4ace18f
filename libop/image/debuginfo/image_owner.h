// Debug information can name any file, and a report may be made by root and passed on. So a file
// is read only if the owner of the binary that names it could read it.
#pragma once

#include <sys/types.h>

#include <optional>

#include "libop/image/debuginfo/image_finder.h"

namespace oprof {

// Nothing if the profile does not say, or if the binary ran in a container, whose root is not ours.
std::optional<uid_t> recorded_owner(const Image& image);

// The recorded owner, or else that of the same binary on this machine. `local` must know of no kept
// copies: someone's archive can pair a binary of root's with debug information of its own.
std::optional<uid_t> owner_of(Binary& binary, ImageFinder& local);

}  // namespace oprof
