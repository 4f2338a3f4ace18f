// Every rule of one image, by address. A look-up reads two cache lines: the entry of the address's
// block, and that block's rows, at 4 bytes each.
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

  std::uint64_t base = 0;
  std::span<const std::uint32_t> blocks;  // How many rows lie before each.
  std::span<const std::uint32_t> rows;    // A rule's position, above an offset in the block.
  std::span<const Rule> rules;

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

class RuleTableBuilder {
 public:
  // It covers the 4 GiB from `base`. Room is made at once for that much code.
  explicit RuleTableBuilder(std::uint64_t base, std::size_t code_bytes = 0);

  // The rule holds until the next one added. It replaces any at or after its address.
  void add(std::uint64_t address, const Rule& rule);
  [[nodiscard]] RuleTable table() const { return {base_, blocks_, rows_, rules_}; }

 private:
  std::uint64_t base_;
  std::vector<std::uint32_t> blocks_;
  std::vector<std::uint32_t> rows_;
  std::vector<Rule> rules_;
  IdIndex index_;
};

}  // namespace oprof
