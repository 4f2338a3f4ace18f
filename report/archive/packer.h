#pragma once

#include <string>

#include "libop/archive/decompressor.h"
#include "libop/base/output_file.h"

namespace oprof {

// Packs the regular files under `root`, with the manifest first.
void pack_archive(const std::string& root, Packing packing, OutputFile& out);

}  // namespace oprof
