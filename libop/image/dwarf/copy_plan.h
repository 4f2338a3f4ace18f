// What a partial copy of a binary holds beside the code of the sampled functions. For their lines
// it holds some units: DWARF's, or single functions with their parts of Go's table.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libop/image/dwarf/unit_parts.h"

namespace oprof {

struct CopyPlan {
  FileRanges always;
  FileRanges divided;            // All that units can need, for when they cannot be read.
  std::vector<UnitPlace> units;  // In order of their code.
};

CopyPlan plan_copy(const ElfFile& binary);

// What the units that start at these offsets need, beside themselves. Throws Error if they are no
// units.
FileRanges needs_of_units(const ElfFile& binary, std::span<const std::uint64_t> starts);

}  // namespace oprof
