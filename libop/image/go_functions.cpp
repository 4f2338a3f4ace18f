#include "libop/image/go_functions.h"

#include <algorithm>
#include <array>

namespace oprof {
namespace {

constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;
// The words of the table's header. Those after kTextStart are offsets in the table.
enum GoHeaderWord { kFunctionCount = 0, kTextStart = 2, kNames = 3, kFunctions = 7, kWordCount };

struct GoFunctionRow {
  std::uint32_t code_offset;
  std::uint32_t record_offset;
};

// In a PIE the start is left for the loader to fill in. Then .text counts, if all of it is Go's.
std::uint64_t go_text_start(const ElfFile& file, std::uint64_t stated, std::uint64_t size) {
  constexpr std::uint64_t kMostPadding = 32;
  if (stated != 0) return stated;
  const ElfSection* text = file.section(".text");
  return text != nullptr && text->size - size <= kMostPadding ? text->address : 0;
}

}  // namespace

std::vector<FunctionSymbol> go_functions(const ElfFile& file) {
  const ElfSection* section = file.section(".gopclntab");
  if (section == nullptr) section = file.section(".data.rel.ro.gopclntab");
  if (section == nullptr) return {};
  const Bytes table = file.content(*section);
  const auto reader_at = [&](std::uint64_t offset) {
    ByteReader reader(table);
    reader.seek(offset);
    return reader;
  };
  const auto magic = reader_at(0).read<std::uint32_t>();
  if (magic != kGo118Magic && magic != kGo120Magic) return {};
  std::array<std::uint64_t, kWordCount> header{};
  ByteReader words = reader_at(8);
  for (std::uint64_t& word : header) word = words.word(file.word_size());

  // One more row than there are functions says where the last one ends.
  const std::uint64_t count = header[kFunctionCount];
  if (count > table.size() / sizeof(GoFunctionRow)) return {};
  const auto row = [&](std::uint64_t index) {
    return reader_at(header[kFunctions] + index * sizeof(GoFunctionRow)).read<GoFunctionRow>();
  };
  const std::uint64_t text = go_text_start(file, header[kTextStart], row(count).code_offset);
  if (file.code_section_at(text) == nullptr) return {};

  constexpr std::size_t kLongestGoName = 4096;
  std::vector<FunctionSymbol> functions;
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::uint32_t start = row(index).code_offset;
    const std::uint32_t end = row(index + 1).code_offset;
    ByteReader record = reader_at(header[kFunctions] + row(index).record_offset);
    if (record.read<std::uint32_t>() != start || end <= start) continue;
    ByteReader names = reader_at(header[kNames] + record.read<std::uint32_t>());
    const std::string_view name =
        ByteReader(names.take(std::min(names.remaining(), kLongestGoName))).c_string();
    if (record.ok() && !name.empty()) functions.push_back({text + start, end - start, name});
  }
  return functions;
}

}  // namespace oprof
