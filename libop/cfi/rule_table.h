// Every rule of one image, by address, at 8 bytes a row.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libop/base/id_index.h"
#include "libop/cfi/rule.h"

namespace oprof {

struct PackedRow {
  std::uint32_t offset = 0;  // From the table's base.
  std::uint32_t rule = 0;
};

// Borrows its rows and rules, and is safe whatever they hold.
struct RuleTable {
  std::uint64_t base = 0;
  std::span<const PackedRow> rows;
  std::span<const Rule> rules;

  [[nodiscard]] const Rule& find(std::uint64_t address) const;
};

class RuleTableBuilder {
 public:
  // It covers the 4 GiB from `base`.
  explicit RuleTableBuilder(std::uint64_t base);

  // The rule holds until the next one added. It replaces any at or after its address.
  void add(std::uint64_t address, const Rule& rule);
  [[nodiscard]] RuleTable table() const { return {base_, rows_, rules_}; }

 private:
  std::uint64_t base_;
  std::vector<PackedRow> rows_;
  std::vector<Rule> rules_;
  IdIndex index_;
};

}  // namespace oprof
