#pragma once

#include "libop/image/debuginfo/image_finder.h"
#include "libop/model/profile.h"

namespace oprof {

// Gives each inlined call a frame of its own, as the edits in transform.h do. The new frames keep
// the address of the instruction. Code without debug information stays as it is.
void expand_inlines(Profile& profile, ImageFinder& finder);

// Where `function` starts, and its line that is running at the address, be it a call of inlined
// code.
SourceFrame frame_in_function(Binary& binary, const Symbol& function, std::uint64_t address);

}  // namespace oprof
