#include "libop/image/debuginfo/split_unit.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace oprof {
namespace {

// libdw would check these against sections that belong to the other half.
std::uint64_t raw_offset(Dwarf_Die* die, unsigned name, std::size_t offset_size) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(die, name, &attribute) == nullptr) return 0;
  return attribute.form == DW_FORM_sec_offset ? stored_offset(attribute, offset_size)
                                              : number_attribute(die, name);
}

Bytes from_offset(Bytes bytes, std::uint64_t offset) {
  return bytes.subspan(std::min<std::uint64_t>(offset, bytes.size()));
}

const char* package_section(std::uint32_t version, std::uint32_t column) {
  if (column == DW_SECT_INFO) return ".debug_info";
  if (column == DW_SECT_ABBREV) return ".debug_abbrev";
  if (column == DW_SECT_STR_OFFSETS) return ".debug_str_offsets";
  return version >= 5 && column == DW_SECT_RNGLISTS ? ".debug_rnglists" : nullptr;
}

// A package's strings are those of all its units. This gives one unit a table of its own.
void copy_strings(Bytes all, const Skeleton& skeleton, DwarfSections::ByName& parts) {
  std::string& offsets = parts[".debug_str_offsets"];
  std::string& strings = parts[".debug_str"];
  const std::size_t size = skeleton.offset_size;
  const std::size_t header = skeleton.version >= 5 ? 2 * size : 0;
  for (std::size_t at = header; at + size <= offsets.size(); at += size) {
    ByteReader entry(from_offset(bytes_of(offsets), at));
    ByteReader text(from_offset(all, entry.word(size)));
    const std::uint64_t offset = strings.size();
    // Only a damaged table, which names the same text again and again, makes it larger than all.
    if (offset <= 2 * all.size()) strings.append(text.c_string()).push_back('\0');
    std::memcpy(&offsets[at], &offset, size);
  }
}

// One unit's share of a package's sections, by its .debug_cu_index. Empty if it is not there.
DwarfSections::ByName package_parts(const DwarfSections& file, Bytes index,
                                    const Skeleton& skeleton) {
  ByteReader reader(index);
  const auto version = reader.read<std::uint32_t>();
  const std::uint64_t columns = reader.read<std::uint32_t>();
  const std::uint64_t units = reader.read<std::uint32_t>();
  const std::uint64_t slots = reader.read<std::uint32_t>();
  ByteReader ids(reader.take(8 * slots));
  ByteReader rows(reader.take(4 * slots));
  std::uint64_t row = 0;
  while (!ids.at_end() && row == 0) {
    const auto slot_row = rows.read<std::uint32_t>();
    if (ids.read<std::uint64_t>() == skeleton.id) row = slot_row;
  }
  if (row == 0 || columns > 16) return {};

  ByteReader kinds(reader.take(4 * columns));
  ByteReader offsets(reader.take(4 * columns * units));
  ByteReader sizes(reader.take(4 * columns * units));
  offsets.skip(4 * columns * (row - 1));
  sizes.skip(4 * columns * (row - 1));
  DwarfSections::ByName parts;
  while (!kinds.at_end()) {
    const char* name = package_section(version, kinds.read<std::uint32_t>());
    const auto offset = offsets.read<std::uint32_t>();
    const auto size = sizes.read<std::uint32_t>();
    if (name != nullptr) parts[name] = text_of(from_offset(file[name], offset)).substr(0, size);
  }
  copy_strings(file[".debug_str"], skeleton, parts);
  return parts;
}

}  // namespace

std::optional<Skeleton> Skeleton::of(Dwarf_Die* unit, const DwarfSections& sections) {
  Skeleton skeleton;
  std::uint8_t type = 0;
  if (dwarf_cu_info(unit->cu, &skeleton.version, &type, nullptr, nullptr, &skeleton.id,
                    &skeleton.address_size, &skeleton.offset_size) != 0 ||
      type != DW_UT_skeleton) {
    return std::nullopt;
  }
  const bool standard = skeleton.version >= 5;
  const auto offset = [&](unsigned name) { return raw_offset(unit, name, skeleton.offset_size); };
  skeleton.dwo_name = text_attribute(unit, standard ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  skeleton.addresses = from_offset(sections[".debug_addr"],
                                   offset(standard ? DW_AT_addr_base : DW_AT_GNU_addr_base));
  skeleton.ranges = from_offset(sections[".debug_ranges"], offset(DW_AT_GNU_ranges_base));
  dwarf_lowpc(unit, &skeleton.base_address);
  return skeleton;
}

SplitFile::SplitFile(const ElfFile& file) : sections(file, ".dwo") {
  if (const ElfSection* section = file.section(".debug_cu_index")) {
    std::string buffer;
    index = text_of(file.unpacked(*section, buffer));
  }
}

std::unique_ptr<SplitUnit> SplitUnit::open(const Skeleton& skeleton, const SplitFile& file) {
  auto unit = std::make_unique<SplitUnit>(
      skeleton,
      file.index.empty()
          ? file.sections
          : DwarfSections(package_parts(file.sections, bytes_of(file.index), skeleton), ".dwo"));
  Dwarf* dwarf = unit->reader_.get();
  for (Dwarf_CU* cu = nullptr; dwarf != nullptr && dwarf_get_units(dwarf, cu, &cu, nullptr, nullptr,
                                                                   unit->root(), nullptr) == 0;) {
    std::uint64_t id = 0;
    dwarf_cu_info(cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    if (id == skeleton.id || number_attribute(unit->root(), DW_AT_GNU_dwo_id) == skeleton.id) {
      return unit;
    }
  }
  return nullptr;
}

SplitUnit::SplitUnit(Skeleton skeleton, DwarfSections sections)
    : skeleton_(std::move(skeleton)),
      reader_(std::move(sections)),
      range_lists_(reader_.sections()[".debug_rnglists"]) {}

std::uint64_t SplitUnit::address(std::uint64_t index) const {
  const std::size_t size = skeleton_.address_size;
  return ByteReader(from_offset(skeleton_.addresses, index * size)).word(size);
}

std::vector<AddressRange> SplitUnit::ranges_of(Dwarf_Die* die) const {
  Dwarf_Attribute attribute;
  if (dwarf_attr(die, DW_AT_ranges, &attribute) != nullptr) {
    std::uint64_t offset = raw_offset(die, DW_AT_ranges, skeleton_.offset_size);
    if (attribute.form == DW_FORM_rnglistx) {
      const std::size_t header = skeleton_.offset_size == 8 ? 20 : 12;
      ByteReader table(from_offset(range_lists_, header + offset * skeleton_.offset_size));
      offset = header + table.word(skeleton_.offset_size);
    }
    return skeleton_.version >= 5 ? range_list(offset) : old_range_list(offset);
  }
  if (dwarf_hasattr(die, DW_AT_low_pc) == 0) return {};
  const std::uint64_t begin = address(number_attribute(die, DW_AT_low_pc));
  return {{begin, begin + number_attribute(die, DW_AT_high_pc)}};
}

std::vector<AddressRange> SplitUnit::old_range_list(std::uint64_t offset) const {
  const std::uint64_t sets_base = skeleton_.address_size == 8 ? ~std::uint64_t{0} : 0xffffffff;
  std::vector<AddressRange> ranges;
  ByteReader reader(from_offset(skeleton_.ranges, offset));
  for (std::uint64_t base = skeleton_.base_address;;) {
    const std::uint64_t first = reader.word(skeleton_.address_size);
    const std::uint64_t second = reader.word(skeleton_.address_size);
    if (first == 0 && second == 0) return ranges;
    if (first == sets_base) {
      base = second;
    } else {
      ranges.push_back({base + first, base + second});
    }
  }
}

std::vector<AddressRange> SplitUnit::range_list(std::uint64_t offset) const {
  std::vector<AddressRange> ranges;
  ByteReader reader(from_offset(range_lists_, offset));
  for (std::uint64_t base = skeleton_.base_address;;) {
    const auto kind = reader.read<std::uint8_t>();
    if (kind == DW_RLE_end_of_list || kind > DW_RLE_offset_pair) return ranges;
    const std::uint64_t first = reader.uleb128();
    if (kind == DW_RLE_base_addressx) {
      base = address(first);
      continue;
    }
    const std::uint64_t second = reader.uleb128();
    if (kind == DW_RLE_startx_endx) ranges.push_back({address(first), address(second)});
    if (kind == DW_RLE_startx_length) ranges.push_back({address(first), address(first) + second});
    if (kind == DW_RLE_offset_pair) ranges.push_back({base + first, base + second});
  }
}

}  // namespace oprof
