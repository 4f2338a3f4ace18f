// All that the daemon needs of one binary, as flat tables. The helper writes it to a memfd and
// the daemon maps that.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/parser/named_code.h"
#include "daemon/parser/packed_names.h"
#include "daemon/parser/runtime_symbols.h"
#include "libop/base/byte_reader.h"
#include "libop/cfi/rule_table.h"
#include "libop/image/dwarf/copy_plan.h"
#include "libop/image/file_ranges.h"
#include "libop/model/catalog.h"

namespace oprof {

struct LoadedSegment {
  std::uint64_t file_offset = 0;
  std::uint64_t size = 0;
  std::uint64_t address = 0;
};

// The function at addresses from `from` up to the next row's, as far as it reaches.
struct FunctionEntry {
  static constexpr std::uint32_t kNoName = ~std::uint32_t{0};

  std::uint64_t from = 0;
  std::uint32_t size = 0;
  // In the packed names, which may end in a version, and beyond those in the others.
  std::uint32_t name_offset = kNoName;
};

// For the few rows that do not start their function: one function can hold another.
struct ResumedFunction {
  std::uint64_t from = 0;
  std::uint64_t start = 0;
};

struct BinaryFacts {
  std::uint64_t kernel_text = 0;  // A vmlinux's _text.
  // Where the binary lies in the file that was mapped.
  std::uint64_t file_offset = 0;
  std::uint64_t file_size = 0;
  std::uint32_t debuglink_crc = 0;
  std::uint16_t machine = 0;
  NameSource names = NameSource::kNone;
  std::uint8_t is_go = 0;
};

// Writes tables one after the other: the rules, the packed names, the functions, and then the rest.
// The large ones go as soon as they are made, so that the helper never holds them all.
class TableWriter {
 public:
  explicit TableWriter(int fd) : fd_(fd) {}
  void append(Bytes rows);
  void end_table();

 private:
  int fd_;
  std::uint64_t start_ = 0;  // Of the table in hand.
  std::uint64_t size_ = 0;
};

void write_rules(const RuleTable& rules, TableWriter& out);

// The rest.
struct BinaryTables {
  BinaryFacts facts;
  std::string content_id;
  std::string build_id;
  std::string debuglink;
  std::string member_name;               // In the zip file that holds it.
  std::vector<LoadedSegment> segments;   // The executable ones first.
  std::vector<FunctionEntry> variables;  // Those that can be written, and so hold a lock.
  std::vector<ResumedFunction> resumed;
  std::vector<std::uint32_t> name_frame_ends;
  std::string other_names;
  CopyPlan copy;
  std::vector<RuntimeSymbol> runtime_symbols;
};

void write_binary_tables(const BinaryTables& parts, TableWriter& out);

// Trusts nothing in what it maps: a hostile binary may have taken the helper over.
class ParsedBinary {
 public:
  // Seals the memfd first. Null if it holds no tables.
  static std::unique_ptr<ParsedBinary> map(int memfd);
  ParsedBinary(const ParsedBinary&) = delete;
  ParsedBinary& operator=(const ParsedBinary&) = delete;
  ~ParsedBinary();

  void describe(Image& image) const;
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address) const;
  // The same without its name.
  [[nodiscard]] std::optional<NamedCode> extent_at(std::uint64_t address) const;
  [[nodiscard]] std::optional<NamedCode> variable_at(std::uint64_t address) const;
  // Of the start of a mapping of its code, which may begin with the end of another segment.
  [[nodiscard]] std::uint64_t address_of_mapping(std::uint64_t file_offset,
                                                 std::uint64_t size) const;
  // Null for a part of the file that is not loaded.
  [[nodiscard]] const LoadedSegment* segment_at(std::uint64_t file_offset) const {
    for (const LoadedSegment& segment : segments_) {
      if (file_offset - segment.file_offset < segment.size) return &segment;
    }
    return nullptr;
  }
  [[nodiscard]] std::uint64_t address_of(std::uint64_t file_offset) const {
    const LoadedSegment* segment = segment_at(file_offset);
    if (segment == nullptr) segment = &segments_.front();
    return segment->address + (file_offset - segment->file_offset);
  }
  // Where it lies in the binary, as far as that is in the segment which holds `address`.
  [[nodiscard]] AddressRange place_of(AddressRange code, std::uint64_t address) const;
  // What every copy of it holds.
  [[nodiscard]] std::span<const AddressRange> report_ranges() const { return report_ranges_; }
  // These two are empty unless its lines are kept unit by unit.
  [[nodiscard]] std::span<const AddressRange> divided_sections() const { return divided_sections_; }
  [[nodiscard]] std::span<const UnitPlace> units() const { return units_; }
  [[nodiscard]] std::uint64_t text_address() const { return segments_.front().address; }
  [[nodiscard]] std::uint64_t text_offset() const { return segments_.front().file_offset; }

  [[nodiscard]] std::span<const RuntimeSymbol> runtime_symbols() const { return runtime_symbols_; }
  // Null if it has none of that name.
  [[nodiscard]] const RuntimeSymbol* runtime_symbol(std::string_view name) const;

  [[nodiscard]] const BinaryFacts& facts() const { return facts_; }
  [[nodiscard]] const RuleTable& rules() const { return rules_; }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  // Tells this binary's rules from any other's, also one that has since taken its memory.
  [[nodiscard]] std::uint64_t rule_key(std::uint64_t address) const { return first_key_ + address; }

 private:
  explicit ParsedBinary(Bytes bytes);
  [[nodiscard]] const FunctionEntry* row_at(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t start_of(const FunctionEntry& row) const;
  [[nodiscard]] NamedCode extent_of(const FunctionEntry& row) const;
  [[nodiscard]] std::string name_of(const FunctionEntry& row) const;

  Bytes bytes_;
  std::uint64_t first_key_;  // Random, so that no binary can aim its addresses at another's keys.
  BinaryFacts facts_;
  std::string_view content_id_, build_id_, debuglink_, member_name_, other_names_;
  PackedNames names_;
  std::span<const AddressRange> report_ranges_, divided_sections_;
  std::span<const UnitPlace> units_;
  std::span<const LoadedSegment> segments_;
  std::span<const RuntimeSymbol> runtime_symbols_;
  std::span<const FunctionEntry> functions_, variables_;
  std::span<const ResumedFunction> resumed_;
  RuleTable rules_;
};

}  // namespace oprof
