#include "libop/cfi/rule_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

namespace oprof {
namespace {

constexpr Rule kUnknownRule;
constexpr std::uint64_t kTableSpan = std::numeric_limits<std::uint32_t>::max();

std::uint64_t hash_rule(const Rule& rule) {
  std::array<std::uint64_t, sizeof(Rule) / 8> words{};
  std::memcpy(words.data(), &rule, sizeof rule);
  std::uint64_t folded = 0;
  for (const std::uint64_t word : words) folded = std::rotl(folded, 13) + word;
  return mix_hash(folded);
}

}  // namespace

const Rule& RuleTable::find(std::uint64_t address) const {
  const std::uint64_t offset = address - base;
  if (offset > kTableSpan) return kUnknownRule;
  const auto after = std::ranges::upper_bound(rows, offset, {}, &PackedRow::offset);
  if (after == rows.begin() || after[-1].rule >= rules.size()) return kUnknownRule;
  return rules[after[-1].rule];
}

RuleTableBuilder::RuleTableBuilder(std::uint64_t base) : base_(base) {}

void RuleTableBuilder::add(std::uint64_t address, const Rule& rule) {
  if (address - base_ > kTableSpan) return;
  const auto offset = static_cast<std::uint32_t>(address - base_);
  const auto fresh = static_cast<std::uint32_t>(rules_.size());
  const std::uint32_t id = index_.find_or_add(hash_rule(rule), fresh, [&](std::uint32_t known) {
    return std::memcmp(&rules_[known], &rule, sizeof rule) == 0;
  });
  if (id == fresh) rules_.push_back(rule);
  while (!rows_.empty() && rows_.back().offset >= offset) rows_.pop_back();
  if (rows_.empty() || rows_.back().rule != id) rows_.push_back({offset, id});
}

}  // namespace oprof
