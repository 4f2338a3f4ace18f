// The table that Go's runtime needs for its own stack traces, and that stripping therefore leaves.
// Go 1.18 and later.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libop/image/elf_file.h"

namespace oprof {

bool is_go_binary(const ElfFile& file);

// The runtime's `moduledata`, which says where the table's offsets count from.
struct GoModule {
  enum Word { kLowestPc = 20, kHighestPc = 21, kText = 22, kWordCount = 52 };

  std::array<std::uint64_t, kWordCount> words{};  // As loaded.
  std::vector<Bytes> places;                      // Of the file, that they were read from.
};

// A function's entry in the table. The tables by address are offsets in GoTable::kValues, or 0.
struct GoRecord {
  AddressRange code;  // From the start of Go's text.
  Bytes bytes;
  std::uint32_t name = 0;
  std::uint32_t frame_sizes = 0;
  std::uint32_t files = 0;
  std::uint32_t lines = 0;
  std::uint32_t inlined_calls = 0;
  std::uint32_t call_tree = 0;   // From an address that the module has.
  std::uint32_t first_file = 0;  // Of its package, in GoTable::kFiles.
  std::uint32_t first_line = 0;  // 0 before Go 1.20.
  bool is_root = false;
  bool sets_stack_pointer = false;
};

// Steps through a value that changes within a function.
class GoValues {
 public:
  // `unit` is the size of the shortest instruction.
  GoValues(Bytes table, std::uint64_t code_size, std::uint64_t unit)
      : table_(table), code_size_(code_size), unit_(unit) {}

  // False at the end of the table or of the code.
  bool next();
  [[nodiscard]] std::int32_t value() const { return static_cast<std::int32_t>(value_); }
  [[nodiscard]] AddressRange code() const { return code_; }  // From the function's start.
  [[nodiscard]] std::size_t bytes_read() const { return table_.position(); }

 private:
  ByteReader table_;
  std::uint64_t code_size_;
  std::uint64_t unit_;
  std::uint64_t value_ = ~std::uint64_t{0};
  AddressRange code_;
};

// What a partial copy lacks reads as zeros here.
class GoTable {
 public:
  // By their words in the table's header.
  enum Part { kNames = 3, kFiles = 4, kFileNames = 5, kValues = 6, kFunctions = 7 };
  struct Row {
    std::uint32_t code_offset;
    std::uint32_t record_offset;  // In kFunctions.
  };

  static std::optional<GoTable> find(const ElfFile& file);

  [[nodiscard]] bool is_before_1_20() const;
  [[nodiscard]] std::uint64_t instruction_unit() const { return instruction_unit_; }
  [[nodiscard]] std::uint64_t text() const { return text_; }
  [[nodiscard]] std::size_t size() const { return header_[kFunctionCount]; }
  // One more row than there are functions says where the last one ends.
  [[nodiscard]] Row row(std::size_t index) const;
  [[nodiscard]] Bytes rows_of(std::size_t index) const;  // Its own and the next.
  [[nodiscard]] std::optional<GoRecord> record(std::size_t index) const;

  // These reach to the end of the segment.
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] Bytes bytes_at(Part part, std::uint64_t offset) const;
  [[nodiscard]] Bytes bytes_at(std::uint64_t address) const { return file_.bytes_at(address); }

  [[nodiscard]] Bytes header() const;
  // A NUL follows it, unless it is empty.
  [[nodiscard]] std::string_view name_at(Part part, std::uint64_t offset) const;
  // It searches the binary's data.
  [[nodiscard]] std::optional<GoModule> find_module() const;

 private:
  enum HeaderWord { kFunctionCount = 0, kTextStart = 2, kHeaderWords = 8 };

  GoTable(ElfFile file, std::uint64_t address);
  [[nodiscard]] GoModule module_at(std::uint64_t address) const;

  ElfFile file_;
  std::uint64_t address_;
  Bytes bytes_;
  std::uint32_t magic_ = 0;
  std::uint8_t instruction_unit_ = 1;
  std::array<std::uint64_t, kHeaderWords> header_{};
  std::optional<GoModule> module_;  // If the start of the text had to come from it.
  std::uint64_t text_ = 0;          // 0 if there is no table here.
};

}  // namespace oprof
