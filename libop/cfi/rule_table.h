// Every rule of one image, by address. A look-up reads two cache lines: the entry of the address's
// block, and that block's rows, at 2 bytes each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libop/base/id_index.h"
#include "libop/base/prefetch.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Borrows its tables, and is safe whatever they hold.
struct RuleTable {
  static constexpr unsigned kBlockBits = 9;
  static constexpr std::uint32_t kInBlock = (1U << kBlockBits) - 1;
  // 97% of a compiler's rows have one of its 127 commonest rules. For any other, the row has this
  // mark, and the rows before it have the same offset and the digits of the rule's position.
  static constexpr unsigned kDigitBits = 16 - kBlockBits;
  static constexpr std::uint32_t kRareRule = (1U << kDigitBits) - 1;
  static constexpr unsigned kRareDigits = 3;

  std::uint64_t base = 0;
  std::span<const std::uint32_t> blocks;  // How many rows lie before each.
  std::span<const std::uint16_t> rows;    // A rule's position, above an offset in the block.
  std::span<const Rule> rules;            // The commonest first.

  [[nodiscard]] const Rule& find(std::uint64_t address) const;
  // The two reads of find(), for a caller with other work to do meanwhile.
  void prefetch_block(std::uint64_t address) const {
    if (block_of(address) < blocks.size()) prefetch(&blocks[block_of(address)]);
  }
  void prefetch_rows(std::uint64_t address) const {
    for (const std::size_t row :
         {rows_before(block_of(address)) - 1, rows_before(block_of(address) + 1) - 1}) {
      if (row < rows.size()) prefetch(&rows[row]);
    }
  }

 private:
  [[nodiscard]] std::uint64_t block_of(std::uint64_t address) const {
    return (address - base) >> kBlockBits;
  }
  [[nodiscard]] std::size_t rows_before(std::uint64_t block) const {
    return block < blocks.size() && blocks[block] < rows.size() ? blocks[block] : rows.size();
  }
};

struct PackedRules {
  std::uint64_t base = 0;
  std::vector<std::uint32_t> blocks;
  std::vector<std::uint16_t> rows;
  std::vector<Rule> rules;

  [[nodiscard]] RuleTable table() const { return {base, blocks, rows, rules}; }
};

class RuleTableBuilder {
 public:
  // It covers the 4 GiB from `base`. Room is made at once for that much code.
  explicit RuleTableBuilder(std::uint64_t base, std::size_t code_bytes = 0);

  // The rule holds until the next one added. It replaces any at or after its address.
  void add(std::uint64_t address, const Rule& rule);
  [[nodiscard]] Rule rule_at(std::uint64_t address) const;
  [[nodiscard]] PackedRules pack() const;

 private:
  std::uint64_t base_;
  std::vector<std::uint32_t> blocks_;
  std::vector<std::uint32_t> rows_;  // As a table's, with room for any position.
  std::vector<Rule> rules_;
  IdIndex index_;
};

}  // namespace oprof
