#include "libop/image/debuginfo/line_checksums.h"

#include <dwarf.h>

#include <utility>

#include "libop/base/text.h"

namespace oprof {
namespace {

void skip_field(ByteReader& reader, std::uint64_t form, std::size_t offset_size) {
  switch (form) {
    case DW_FORM_string:
      reader.c_string();
      return;
    case DW_FORM_udata:
    case DW_FORM_strx:
      reader.uleb128();
      return;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
      return reader.skip(offset_size);
    case DW_FORM_data1:
      return reader.skip(1);
    case DW_FORM_data2:
      return reader.skip(2);
    case DW_FORM_data4:
      return reader.skip(4);
    case DW_FORM_data8:
      return reader.skip(8);
    case DW_FORM_block:
      return reader.skip(reader.uleb128());
    default:
      reader.fail();
  }
}

// The directories and the files are tables alike: the kind and form of each column, then the rows.
std::vector<std::string> read_checksum_column(ByteReader& reader, std::size_t offset_size) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> columns(reader.read<std::uint8_t>());
  for (auto& [kind, form] : columns) {
    kind = reader.uleb128();
    form = reader.uleb128();
  }
  std::vector<std::string> sums;
  for (std::uint64_t rows = reader.uleb128(); rows > 0 && !columns.empty() && reader.ok(); --rows) {
    std::string& sum = sums.emplace_back();
    for (const auto& [kind, form] : columns) {
      if (kind == DW_LNCT_MD5 && form == DW_FORM_data16) {
        sum = to_hex(reader.take(16));
      } else {
        skip_field(reader, form, offset_size);
      }
    }
    if (sum.find_first_not_of('0') == std::string::npos) sum.clear();
  }
  return sums;
}

}  // namespace

std::vector<std::string> line_table_checksums(Bytes debug_line, std::uint64_t offset) {
  ByteReader reader(debug_line);
  reader.seek(offset);
  const std::size_t offset_size = reader.read<std::uint32_t>() == 0xffffffff ? 8 : 4;
  if (offset_size == 8) reader.skip(8);
  if (reader.read<std::uint16_t>() != 5) return {};
  reader.skip(2 + offset_size + 5);  // Two sizes, the header's length, and the program's settings.
  reader.skip(reader.read<std::uint8_t>() - 1U);  // The lengths of the standard opcodes.
  read_checksum_column(reader, offset_size);
  std::vector<std::string> sums = read_checksum_column(reader, offset_size);
  if (!reader.ok()) sums.clear();
  return sums;
}

}  // namespace oprof
