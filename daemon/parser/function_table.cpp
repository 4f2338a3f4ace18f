#include "daemon/parser/function_table.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestOtherName = 16 << 10;
constexpr std::size_t kMostNameBytes = 512 << 20;

class NameOffsets {
 public:
  NameOffsets(const SymbolTable& symbols, TableWriter& out, BinaryTables& parts)
      : others_(parts.other_names) {
    constexpr std::size_t kPackedAtOnce = 1024 * PackedNames::kFrameBytes;
    // Names are picked from a smaller table: to pack node's takes 55 ms, and saves only 3 MB.
    constexpr std::size_t kSmallestPacked = 16 << 20;
    std::size_t unpacked_bytes = 0;
    for (const auto& [file, type, names] : symbols.name_tables()) {
      if (names.size() < kSmallestPacked || packed_bytes_ + names.size() > kMostNameBytes) {
        unpacked_bytes += names.size();
        continue;
      }
      packed_.emplace_back(names, packed_bytes_);
      for (std::size_t at = 0; at < names.size(); at += kPackedAtOnce) {
        file->release_pages();
        out.append(bytes_of(pack_names(names.substr(at, kPackedAtOnce), parts.name_frame_ends)));
      }
      packed_bytes_ = parts.name_frame_ends.size() * PackedNames::kFrameBytes;
    }
    out.end_table();
    // Room that stays unused costs no page, while growing would hold the names twice.
    others_.reserve(std::min(unpacked_bytes, kMostNameBytes));
  }

  std::uint32_t of(const char* name, bool is_verbatim = false) {
    if (name == nullptr) return FunctionEntry::kNoName;
    for (const auto& [names, offset] : packed_) {
      if (!is_verbatim && !std::less()(name, names.data()) &&
          std::less()(name, names.data() + names.size())) {
        return offset + (name - names.data());
      }
    }
    if (others_.size() > kMostNameBytes) return FunctionEntry::kNoName;
    const std::size_t offset = packed_bytes_ + others_.size();
    const std::string_view text(name, strnlen(name, kLongestOtherName));
    others_.append(is_verbatim ? text : without_version(text)).push_back('\0');
    return offset;
  }

 private:
  std::vector<std::pair<std::string_view, std::size_t>> packed_;  // With each one's offset.
  std::size_t packed_bytes_ = 0;
  std::string& others_;
};

// Asks at every address where the answer can change, and writes the answers down.
void list_functions(const SymbolTable& symbols, const BinaryFrames& frames, NameOffsets& names,
                    TableWriter& out, std::vector<ResumedFunction>& resumed) {
  constexpr std::size_t kRowsAtOnce = 4096;
  constexpr std::uint64_t kEnd = ~std::uint64_t{0};
  const UnwindBounds bounds = [&](std::uint64_t address) { return frames.bounds_at(address); };
  std::size_t symbol = 0;
  std::span<const Fde> entries = frames.functions();
  const auto take_start = [&] {
    const std::uint64_t named = symbol < symbols.size() ? symbols.start_of(symbol) : kEnd;
    const std::uint64_t start = std::min(named, entries.empty() ? kEnd : entries[0].code.start);
    while (symbol < symbols.size() && symbols.start_of(symbol) == start) ++symbol;
    if (!entries.empty() && entries[0].code.start == start) entries = entries.subspan(1);
    return start;
  };

  std::vector<FunctionEntry> rows;
  for (std::uint64_t next = take_start(); next != kEnd;) {
    for (std::uint64_t address = std::exchange(next, take_start()); address < next;) {
      const std::optional<UnreadSymbol> found = symbols.find_unread(address, bounds);
      if (!found || found->size > std::numeric_limits<std::uint32_t>::max() ||
          found->start + found->size <= address) {
        break;
      }
      rows.push_back({address, static_cast<std::uint32_t>(found->size),
                      names.of(found->name, found->is_verbatim)});
      if (address != found->start) resumed.push_back({address, found->start});
      address = found->start + found->size;
    }
    if (rows.size() < kRowsAtOnce && next != kEnd) continue;
    out.append(std::as_bytes(std::span(rows)));
    rows.clear();
  }
  out.end_table();
}

void list_variables(const ElfFile& file, NameOffsets& names, std::vector<FunctionEntry>& rows) {
  const ElfSymbols symbols(file,
                           file.section_of_type(SHT_SYMTAB) != nullptr ? SHT_SYMTAB : SHT_DYNSYM);
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (symbol.type != STT_OBJECT || symbol.section == nullptr ||
        (symbol.section->flags & SHF_WRITE) == 0 ||
        symbol.section->name.starts_with(".data.rel.ro") || symbol.size < sizeof(std::uint32_t) ||
        symbol.size > std::numeric_limits<std::uint32_t>::max()) {
      continue;
    }
    rows.push_back(
        {symbol.address, static_cast<std::uint32_t>(symbol.size), names.of(symbol.name)});
  }
  std::ranges::stable_sort(rows, {}, &FunctionEntry::from);
}

}  // namespace

void write_functions(const SymbolTable& symbols, const BinaryFrames& frames,
                     const ElfFile& with_variables, TableWriter& out, BinaryTables& parts) {
  NameOffsets names(symbols, out, parts);
  list_functions(symbols, frames, names, out, parts.resumed);
  list_variables(with_variables, names, parts.variables);
}

}  // namespace oprof
