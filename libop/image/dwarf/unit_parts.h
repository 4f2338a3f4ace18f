// Which bytes of a binary give the lines and inlined functions of some of its code, so that a copy
// can do without the rest. All ranges but those called `code` are offsets in the file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libop/image/elf_file.h"

namespace oprof {

struct UnitPlace {
  AddressRange code;  // It may also span addresses that no unit tells of.
  AddressRange unit;  // Empty if the code of each function there is a unit of its own.
};

struct UnitDivision {
  FileRanges sections;            // Those that the units share out.
  FileRanges headers;             // Of all units, which lead from one to the next.
  std::vector<UnitPlace> places;  // In order of their code.
};

// All empty if its DWARF is small, compressed or damaged, or shared with other files.
UnitDivision divide_by_units(const ElfFile& binary);

// What the units that start at these offsets need of the divided sections, beside themselves: their
// line tables, their functions' names, and the entries of other units that those refer to.
// Throws Error if they are no units.
FileRanges needs_of_dwarf(const ElfFile& binary, std::span<const std::uint64_t> starts);

}  // namespace oprof
