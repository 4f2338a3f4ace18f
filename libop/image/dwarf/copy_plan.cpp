#include "libop/image/dwarf/copy_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "libop/image/go_lines.h"
#include "libop/image/packed_copy.h"
#include "libop/image/plt.h"

namespace oprof {
namespace {

// A range takes as much of a copy as about this many bytes of the table do.
constexpr std::uint64_t kGapInGoTable = 24;

FileRanges ranges_of(const std::vector<Bytes>& places, const ElfFile& binary) {
  FileRanges ranges;
  for (const Bytes place : places) {
    if (!place.empty()) ranges.push_back(range_of(place, binary.bytes()));
  }
  return joined(std::move(ranges));
}

// DWARF that cannot be divided is one unit. This stands for it, as it is no use without.
std::optional<AddressRange> whole_dwarf_unit(const ElfFile& binary) {
  if (!binary.has_dwarf()) return std::nullopt;
  return range_of(binary.content(*binary.section(".debug_abbrev")), binary.bytes());
}

UnitDivision undivided_dwarf(const ElfFile& binary) {
  UnitDivision division{.sections = ranges_of_dwarf(binary)};
  const std::optional<AddressRange> unit = whole_dwarf_unit(binary);
  FileRanges code;
  for (const ElfSection& section : binary.sections()) {
    if (section.is_code() && !is_plt_section(section)) {
      code.push_back({section.address, section.address + section.size});
    }
  }
  for (const AddressRange range : joined(std::move(code))) {
    if (unit) division.places.push_back({range, *unit});
  }
  return division;
}

// DWARF is left with the code that lies outside Go's, as an external linker's C does.
void put_go_first(AddressRange go_code, std::vector<UnitPlace>& places) {
  for (const UnitPlace& place : std::exchange(places, {UnitPlace{go_code}})) {
    for (const AddressRange rest : without({place.code}, {go_code})) {
      places.push_back({rest, place.unit});
    }
  }
  std::ranges::stable_sort(places, {}, [](const UnitPlace& place) { return place.code.start; });
}

}  // namespace

CopyPlan plan_copy(const ElfFile& binary) {
  UnitDivision division = divide_by_units(binary);
  const std::optional<GoLines> go = GoLines::find(binary);
  if (go && division.sections.empty()) division = undivided_dwarf(binary);
  CopyPlan plan{united(ranges_for_reports(binary, division.sections), division.headers),
                std::move(division.sections), std::move(division.places)};
  if (!go) return plan;
  plan.always = united(std::move(plan.always), ranges_of(go->anchors(), binary));
  plan.divided =
      united(std::move(plan.divided), ranges_of({go->table().bytes(), go->call_trees()}, binary));
  put_go_first(go->code(), plan.units);
  return plan;
}

FileRanges needs_of_units(const ElfFile& binary, std::span<const std::uint64_t> starts) {
  const std::optional<GoLines> go = GoLines::find(binary);
  const std::optional<AddressRange> whole = whole_dwarf_unit(binary);
  FileRanges needs;
  std::vector<Bytes> of_go;
  std::vector<std::uint64_t> dwarf_units;
  for (const std::uint64_t start : starts) {
    const std::uint64_t address = binary.address_of(start).value_or(0);
    if (go && go->code().holds(address)) {
      const std::optional<GoFunctionLines> function = go->function_at(address);
      if (function) of_go.insert(of_go.end(), function->places.begin(), function->places.end());
    } else if (whole && whole->start == start) {
      needs = without(ranges_of_dwarf(binary), {*whole});
    } else {
      dwarf_units.push_back(start);
    }
  }
  if (!dwarf_units.empty()) needs = united(std::move(needs), needs_of_dwarf(binary, dwarf_units));
  return united(std::move(needs), joined(ranges_of(of_go, binary), kGapInGoTable));
}

}  // namespace oprof
