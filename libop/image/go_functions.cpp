#include "libop/image/go_functions.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <optional>

namespace oprof {
namespace {

constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;
// The words of the table's header. Those after kTextStart are offsets in the table.
enum GoHeaderWord {
  kFunctionCount = 0,
  kTextStart = 2,
  kNames = 3,
  kPcValues = 6,
  kFunctions = 7,
  kWordCount
};
// The words of the runtime's `moduledata`, whose first is the table's address.
enum GoModuleWord { kLowestPc = 20, kHighestPc = 21, kModuleText = 22 };
enum GoFunctionFlag { kTopFrame = 1, kWritesStackPointer = 2 };

struct GoFunctionRow {
  std::uint32_t code_offset;
  std::uint32_t record_offset;
};

class GoTable {
 public:
  GoTable(const ElfFile& file, std::uint64_t address)
      : file_(file), address_(address), bytes_(file.bytes_at(address)) {
    ByteReader reader(bytes_);
    magic_ = reader.read<std::uint32_t>();
    const auto padding = reader.read<std::uint16_t>();
    reader.skip(1);
    const auto word_size = reader.read<std::uint8_t>();
    for (std::uint64_t& word : header_) word = reader.word(word_size);
    const bool known = magic_ == kGo118Magic || magic_ == kGo120Magic;
    if (!known || padding != 0 || word_size != file.word_size() ||
        count() > bytes_.size() / sizeof(GoFunctionRow)) {
      header_ = {};
    }
  }

  [[nodiscard]] std::vector<GoFunction> functions() const {
    std::vector<GoFunction> found;
    const std::uint64_t text = count() != 0 ? text_start() : 0;
    if (text == 0 || file_.bytes_at(text).empty()) return found;
    for (std::uint64_t index = 0; index < count(); ++index) {
      const std::optional<GoFunction> function = function_at(index, text);
      if (function &&
          (found.empty() || found.back().start + found.back().size <= function->start)) {
        found.push_back(*function);
      }
    }
    return found;
  }

 private:
  [[nodiscard]] std::uint64_t count() const { return header_[kFunctionCount]; }
  [[nodiscard]] ByteReader reader_at(std::uint64_t offset) const {
    ByteReader reader(bytes_);
    reader.seek(offset);
    return reader;
  }
  // One more row than there are functions says where the last one ends.
  [[nodiscard]] GoFunctionRow row(std::uint64_t index) const {
    return reader_at(header_[kFunctions] + index * sizeof(GoFunctionRow)).read<GoFunctionRow>();
  }

  [[nodiscard]] std::optional<GoFunction> function_at(std::uint64_t index,
                                                      std::uint64_t text) const {
    constexpr std::size_t kLongestGoName = 4096;
    const std::uint32_t start = row(index).code_offset;
    const std::uint32_t end = row(index + 1).code_offset;
    ByteReader record = reader_at(header_[kFunctions] + row(index).record_offset);
    if (record.read<std::uint32_t>() != start || end <= start) return std::nullopt;
    ByteReader names = reader_at(header_[kNames] + record.read<std::uint32_t>());
    const std::string_view name =
        ByteReader(names.take(std::min(names.remaining(), kLongestGoName))).c_string();
    record.skip(8);
    const auto sizes_offset = record.read<std::uint32_t>();
    ByteReader sizes = reader_at(header_[kPcValues] + sizes_offset);
    record.skip(magic_ == kGo118Magic ? 17 : 21);
    const auto flags = record.read<std::uint8_t>();
    if (!record.ok() || name.empty()) return std::nullopt;
    return GoFunction{.start = text + start,
                      .size = end - start,
                      .name = name,
                      .frame_sizes = sizes_offset != 0 ? sizes.take(sizes.remaining()) : Bytes(),
                      .is_root = (flags & kTopFrame) != 0,
                      .sets_stack_pointer = (flags & kWritesStackPointer) != 0};
  }

  // A PIE may leave it to the loader, and from Go 1.26 only the runtime's own data has it.
  [[nodiscard]] std::uint64_t text_start() const {
    if (header_[kTextStart] != 0) return header_[kTextStart];
    const std::uint64_t span = row(count()).code_offset - row(0).code_offset;
    for (const std::uint64_t module : pointers_to_table()) {
      const auto field = [&](GoModuleWord word) {
        return loaded_word(module + std::uint64_t{file_.word_size()} * word);
      };
      if (field(kHighestPc) - field(kLowestPc) == span) return field(kModuleText);
    }
    return 0;
  }

  // Calls visit(address, addend) for each relocation that has an addend.
  template <typename Visit>
  void for_each_relocation(Visit visit) const {
    const std::optional<std::uint64_t> table = file_.dynamic_value(DT_RELA);
    if (!table || !file_.is_64_bit()) return;
    ByteReader rows(
        ByteReader(file_.bytes_at(*table)).take(file_.dynamic_value(DT_RELASZ).value_or(0)));
    while (!rows.at_end()) {
      const auto relocation = rows.read<Elf64_Rela>();
      visit(relocation.r_offset, static_cast<std::uint64_t>(relocation.r_addend));
    }
  }

  [[nodiscard]] std::uint64_t loaded_word(std::uint64_t address) const {
    std::uint64_t word = ByteReader(file_.bytes_at(address)).word(file_.word_size());
    if (word != 0) return word;
    for_each_relocation([&](std::uint64_t at, std::uint64_t addend) {
      if (at == address) word = addend;
    });
    return word;
  }

  [[nodiscard]] std::vector<std::uint64_t> pointers_to_table() const {
    constexpr std::size_t kMostPointers = 8;
    std::vector<std::uint64_t> found;
    const auto consider = [&](std::uint64_t at, std::uint64_t value) {
      if (value == address_ && found.size() < kMostPointers) found.push_back(at);
    };
    for_each_relocation(consider);
    for (const ElfSegment& segment : file_.segments()) {
      if (segment.type != PT_LOAD || (segment.flags & PF_W) == 0) continue;
      for (ByteReader words(file_.content(segment)); !words.at_end();) {
        const std::uint64_t at = segment.address + words.position();
        consider(at, words.word(file_.word_size()));
      }
    }
    return found;
  }

  const ElfFile& file_;
  std::uint64_t address_;
  Bytes bytes_;
  std::uint32_t magic_ = 0;
  std::array<std::uint64_t, kWordCount> header_{};  // Zeros if there is no table here.
};

}  // namespace

bool is_go_binary(const ElfFile& file) {
  return file.section(".go.buildinfo") != nullptr || file.section(".gopclntab") != nullptr;
}

std::vector<GoFunction> go_functions(const ElfFile& file) {
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const ElfSection* own = file.section(name)) return GoTable(file, own->address).functions();
  }
  // An external linker merges it into this section of a PIE.
  const ElfSection* merged = is_go_binary(file) ? file.section(".data.rel.ro") : nullptr;
  if (merged == nullptr) return {};
  int tries_left = 64;
  for (ByteReader words(file.content(*merged)); !words.at_end() && tries_left > 0;) {
    const std::uint64_t address = merged->address + words.position();
    const auto word = words.read<std::uint32_t>();
    if (word != kGo118Magic && word != kGo120Magic) continue;
    std::vector<GoFunction> functions = GoTable(file, address).functions();
    if (!functions.empty()) return functions;
    --tries_left;
  }
  return {};
}

}  // namespace oprof
