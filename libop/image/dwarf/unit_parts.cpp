#include "libop/image/dwarf/unit_parts.h"

#include <dwarf.h>

#include <optional>
#include <unordered_set>
#include <utility>

#include "libop/base/error.h"
#include "libop/image/dwarf/unit_map.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLeastDividedBytes = 1 << 20;
// A range takes as much of a copy as about this many bytes of names do.
constexpr std::uint64_t kGapBetweenNames = 128;

// Nothing if no unit starts there.
std::optional<std::size_t> unit_header_size(const DwarfReader& reader, Dwarf_Off start,
                                            Dwarf_Off& next) {
  std::size_t size = 0;
  if (dwarf_nextcu(reader.get(), start, &next, &size, nullptr, nullptr, nullptr) != 0) return {};
  return size;
}

// It must cover all that DwarfIndex reads.
class UnitNeeds {
 public:
  explicit UnitNeeds(const ElfFile& binary)
      : binary_(binary),
        reader_(DwarfSections(binary)),
        info_(reader_.sections()[".debug_info"]),
        strings_(reader_.sections()[".debug_str"]) {}

  void add_unit(std::uint64_t file_offset) {
    const Dwarf_Off start = file_offset - range_of(info_, binary_.bytes()).start;
    Dwarf_Off next = 0;
    const std::optional<std::size_t> header = unit_header_size(reader_, start, next);
    Dwarf_Die root;
    if (!header || dwarf_offdie(reader_.get(), start + *header, &root) == nullptr) {
      throw Error("no compilation unit starts there");
    }
    unit_ = root.cu;
    add_files(&root);
    add_functions_under(&root, 0);
    binary_.release_pages();
  }

  FileRanges take() {
    return united(std::move(ranges_), joined(std::move(names_), kGapBetweenNames));
  }

 private:
  void add_functions_under(Dwarf_Die* parent, int depth) {
    Dwarf_Die entry;
    if (depth > kDeepestScope || dwarf_child(parent, &entry) != 0) return;
    do {
      const int tag = dwarf_tag(&entry);
      if (tag == DW_TAG_inlined_subroutine) add_function(entry);
      if (tag == DW_TAG_subprogram &&
          (dwarf_hasattr(&entry, DW_AT_low_pc) != 0 || dwarf_hasattr(&entry, DW_AT_ranges) != 0)) {
        add_function(entry);
        Dwarf_Attribute file;
        if (find_attribute(&entry, DW_AT_decl_file, &file) != nullptr && file.cu != unit_) {
          Dwarf_Die holder = root_of(file.cu);
          add_files(&holder);
        }
      }
      if (tag != DW_TAG_enumeration_type) add_functions_under(&entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
  }

  // With link-time optimisation, a function's name and place are told in another unit.
  void add_function(Dwarf_Die entry) {
    add_name(function_name(&entry));
    for (int step = 0; step < kLongestOriginChain && go_to_origin(&entry); ++step) {
      if (entry.cu == unit_) continue;
      add_entry(entry);
      add_entry(root_of(entry.cu));
    }
  }

  void add_files(Dwarf_Die* root) {
    for (const auto name : {DW_AT_name, DW_AT_comp_dir, DW_AT_dwo_name, DW_AT_GNU_dwo_name}) {
      add_name(text_attribute(root, name));
    }
    if (dwarf_hasattr(root, DW_AT_stmt_list) == 0) return;
    add(sized_record(reader_.sections()[".debug_line"], number_attribute(root, DW_AT_stmt_list)));
  }

  // Without its children.
  void add_entry(Dwarf_Die entry) {
    if (!added_entries_.insert(dwarf_dieoffset(&entry)).second) return;
    Dwarf_Die next{};
    if (dwarf_child(&entry, &next) != 0) dwarf_siblingof(&entry, &next);
    ByteReader bytes(unit_bytes(reader_, root_of(entry.cu)));
    bytes.seek(dwarf_cuoffset(&entry));
    add(bytes.take(next.addr != nullptr ? static_cast<const std::byte*>(next.addr) -
                                              static_cast<const std::byte*>(entry.addr)
                                        : bytes.remaining()));
  }

  // One that is not in the table of strings lies in its entry.
  void add_name(std::string_view name) {
    if (name.empty()) return;
    const AddressRange place = range_of(bytes_of(name), binary_.bytes());
    if (!strings_.empty() && range_of(strings_, binary_.bytes()).holds(place.start)) {
      names_.push_back({place.start, place.end + 1});
    }
  }

  void add(Bytes part) {
    if (!part.empty()) ranges_.push_back(range_of(part, binary_.bytes()));
  }

  const ElfFile& binary_;
  const DwarfReader reader_;
  const Bytes info_;
  const Bytes strings_;
  const Dwarf_CU* unit_ = nullptr;
  std::unordered_set<Dwarf_Off> added_entries_;
  FileRanges ranges_;
  FileRanges names_;
};

}  // namespace

UnitDivision divide_by_units(const ElfFile& binary) {
  if (!binary.has_dwarf() || !has_plain_dwarf(binary) ||
      binary.section(".gnu_debugaltlink") != nullptr || binary.section(".debug_sup") != nullptr) {
    return {};
  }
  UnitDivision division;
  std::uint64_t size = 0;
  for (const std::string_view name : kSectionsOfUnits) {
    if (const ElfSection* section = binary.section(name)) {
      division.sections.push_back(range_of(binary.content(*section), binary.bytes()));
      size += section->size;
    }
  }
  if (size < kLeastDividedBytes) return {};
  division.sections = joined(std::move(division.sections));

  const DwarfReader reader{DwarfSections(binary)};
  if (reader.get() == nullptr) return {};
  bool is_damaged = false;
  const UnitMap map = map_units(reader, binary, [&](std::string_view) { is_damaged = true; });
  if (is_damaged) return {};

  const std::uint64_t info = binary.section(".debug_info")->offset;
  Dwarf_Off next = 0;
  for (Dwarf_Off start = 0; const auto header = unit_header_size(reader, start, next);
       start = next) {
    division.headers.push_back({info + start, info + start + *header});
    if (division.headers.size() % kUnitsBetweenReleases == 0) binary.release_pages();
  }
  std::optional<std::size_t> last_unit;
  for (const UnitMap::Row& row : map.rows) {
    if (std::exchange(last_unit, row.unit) != row.unit) {
      const Bytes unit = unit_bytes(reader, map.roots[row.unit]);
      if (unit.empty()) return {};
      division.places.push_back({row.code, range_of(unit, binary.bytes())});
    }
    division.places.back().code.end = row.code.end;
  }
  return division;
}

FileRanges needs_of_dwarf(const ElfFile& binary, std::span<const std::uint64_t> starts) {
  if (!binary.has_dwarf() || !has_plain_dwarf(binary)) throw Error("it is not divided by units");
  UnitNeeds needs(binary);
  for (const std::uint64_t start : starts) needs.add_unit(start);
  return needs.take();
}

}  // namespace oprof
