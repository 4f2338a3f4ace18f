#include "libop/image/dwarf/unit_map.h"

#include <algorithm>

namespace oprof {

std::vector<AddressRange> stated_ranges(Dwarf_Die* entry, const DwarfDamage& on_damage) {
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  AddressRange range;
  std::ptrdiff_t next = 0;
  while ((next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0) {
    ranges.push_back(range);
  }
  if (next < 0) on_damage("address ranges");
  return ranges;
}

// The linker leaves discarded functions at address 0, from where a long one reaches real code.
std::vector<AddressRange> live_ranges(std::vector<AddressRange> stated, const ElfFile& file) {
  for (AddressRange& range : stated) range = {range.start + file.shift(), range.end + file.shift()};
  std::erase_if(stated, [&](const AddressRange& range) {
    return range.end <= range.start || file.code_section_at(range.start) == nullptr;
  });
  return stated;
}

Bytes unit_bytes(const DwarfReader& reader, Dwarf_Die root) {
  return sized_record(reader.sections()[".debug_info"],
                      dwarf_dieoffset(&root) - dwarf_cuoffset(&root));
}

// From the units themselves, since clang writes no .debug_aranges.
UnitMap map_units(const DwarfReader& reader, const ElfFile& file, const DwarfDamage& on_damage) {
  UnitMap map;
  std::vector<UnitMap::Row> found;
  Dwarf_Die root;
  int status = 0;
  std::size_t seen = 0;
  for (Dwarf_CU* unit = nullptr; (status = dwarf_get_units(reader.get(), unit, &unit, nullptr,
                                                           nullptr, &root, nullptr)) == 0;) {
    if (++seen % kUnitsBetweenReleases == 0) file.release_pages();
    if (!reader.sections().plain_file().is_present(unit_bytes(reader, root))) continue;
    const std::vector<AddressRange> ranges = live_ranges(stated_ranges(&root, on_damage), file);
    if (ranges.empty()) continue;
    for (const AddressRange& range : ranges) found.push_back({range, map.roots.size()});
    map.roots.push_back(root);
  }
  if (status < 0) on_damage("compilation units");
  // Every unit that uses an inline function may claim its one copy, which is the first unit's.
  std::ranges::stable_sort(found, {}, [](const UnitMap::Row& row) { return row.code.start; });
  for (UnitMap::Row row : found) {
    if (!map.rows.empty()) row.code.start = std::max(row.code.start, map.rows.back().code.end);
    if (row.code.start < row.code.end) map.rows.push_back(row);
  }
  return map;
}

}  // namespace oprof
