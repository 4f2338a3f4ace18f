// Which compilation unit tells of an address.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "libop/image/dwarf/dwarf_file.h"

namespace oprof {

// Reading the start of a unit maps some 64 KiB around it.
inline constexpr std::size_t kUnitsBetweenReleases = 32;

// Hears what could not be read.
using DwarfDamage = std::function<void(std::string_view what)>;

// As the entry states them.
std::vector<AddressRange> stated_ranges(Dwarf_Die* entry, const DwarfDamage& on_damage);
// Those that are code of the file, at its addresses.
std::vector<AddressRange> live_ranges(std::vector<AddressRange> stated, const ElfFile& file);

// All of the unit that has this root entry, with its header.
Bytes unit_bytes(const DwarfReader& reader, Dwarf_Die root);

struct UnitMap {
  struct Row {
    AddressRange code;
    std::size_t unit = 0;
  };

  std::vector<Dwarf_Die> roots;  // Of the units with code.
  std::vector<Row> rows;         // In order, without overlaps.
};

// Of a partial copy it gives the units that are there whole, each with at least the code that it
// has in the original.
UnitMap map_units(const DwarfReader& reader, const ElfFile& file, const DwarfDamage& on_damage);

}  // namespace oprof
