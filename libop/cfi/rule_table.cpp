#include "libop/cfi/rule_table.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "libop/base/byte_reader.h"

namespace oprof {
namespace {

constexpr Rule kUnknownRule;
constexpr std::uint64_t kTableSpan = std::numeric_limits<std::uint32_t>::max();
constexpr std::size_t kMostRowsInBlock = (1 + RuleTable::kRareDigits) << RuleTable::kBlockBits;
constexpr std::size_t kMostRules = 1 << (RuleTable::kRareDigits * RuleTable::kDigitBits);

// Of the fields that tell nearly all rules apart.
std::uint64_t hash_rule(const Rule& rule) {
  const auto bits = [](const SavedRegister& saved) { return std::bit_cast<std::uint64_t>(saved); };
  const std::uint64_t expression =
      rule.expression_size != 0 ? std::hash<std::string_view>{}(text_of(rule.expression)) : 0;
  const std::uint64_t registers =
      bits(rule.return_address) + std::rotl(bits(rule.frame_pointer), 9) +
      std::rotl(bits(rule.base_pointer), 18) + std::rotl(bits(rule.stack_pointer), 27);
  return mix_hash(registers + expression, std::uint64_t{rule.cfa_register} << 32 |
                                              static_cast<std::uint32_t>(rule.cfa_offset));
}

}  // namespace

const Rule& RuleTable::find(std::uint64_t address) const {
  const std::uint64_t offset = address - base;
  if (offset > kTableSpan) return kUnknownRule;
  std::size_t after = rows_before(block_of(address));
  const std::size_t end = std::min(rows_before(block_of(address) + 1), after + kMostRowsInBlock);
  for (std::size_t row = after; row < end; ++row) {
    after += (rows[row] & kInBlock) <= (offset & kInBlock) ? 1 : 0;
  }
  if (after == 0) return kUnknownRule;
  std::size_t position = rows[after - 1] >> kBlockBits;
  if (position == kRareRule && after > kRareDigits) {
    position = 0;
    for (const std::uint16_t digit : rows.subspan(after - 1 - kRareDigits, kRareDigits)) {
      position = position << kDigitBits | digit >> kBlockBits;
    }
  }
  return position < rules.size() ? rules[position] : kUnknownRule;
}

RuleTableBuilder::RuleTableBuilder(std::uint64_t base, std::size_t code_bytes) : base_(base) {
  // Room that stays unused costs no page, while growing would fault each in twice.
  blocks_.reserve((code_bytes >> RuleTable::kBlockBits) * 2);
  rows_.reserve(code_bytes / 8);
}

void RuleTableBuilder::add(std::uint64_t address, const Rule& rule) {
  const std::uint64_t offset = address - base_;
  if (offset > kTableSpan || rules_.size() == kMostRules) return;
  const auto fresh = static_cast<std::uint32_t>(rules_.size());
  const std::uint32_t id = index_.find_or_add(hash_rule(rule), fresh, [&](std::uint32_t known) {
    return std::memcmp(&rules_[known], &rule, sizeof rule) == 0;
  });
  if (id == fresh) rules_.push_back(rule);

  const std::size_t block = offset >> RuleTable::kBlockBits;
  const auto in_block = static_cast<std::uint32_t>(offset & RuleTable::kInBlock);
  if (block + 1 != blocks_.size()) {
    if (block + 1 < blocks_.size()) rows_.resize(blocks_[block + 1]);
    blocks_.resize(block + 1, static_cast<std::uint32_t>(rows_.size()));
  }
  while (rows_.size() > blocks_[block] && (rows_.back() & RuleTable::kInBlock) >= in_block) {
    rows_.pop_back();
  }
  if (rows_.empty() || rows_.back() >> RuleTable::kBlockBits != id) {
    rows_.push_back(id << RuleTable::kBlockBits | in_block);
  }
}

Rule RuleTableBuilder::rule_at(std::uint64_t address) const {
  const std::uint64_t offset = address - base_;
  const std::size_t block = offset >> RuleTable::kBlockBits;
  std::size_t after = block + 1 < blocks_.size() ? blocks_[block + 1] : rows_.size();
  while (block < blocks_.size() && after > blocks_[block] &&
         (rows_[after - 1] & RuleTable::kInBlock) > (offset & RuleTable::kInBlock)) {
    --after;
  }
  return after != 0 && offset <= kTableSpan ? rules_[rows_[after - 1] >> RuleTable::kBlockBits]
                                            : Rule{};
}

PackedRules RuleTableBuilder::pack() const {
  std::vector<std::uint32_t> uses(rules_.size());
  for (const std::uint32_t row : rows_) ++uses[row >> RuleTable::kBlockBits];
  std::vector<std::uint32_t> by_use(rules_.size());
  std::iota(by_use.begin(), by_use.end(), 0);
  std::ranges::stable_sort(by_use, std::greater(), [&](std::uint32_t id) { return uses[id]; });

  PackedRules packed{.base = base_, .blocks = blocks_};
  std::vector<std::uint32_t> positions(rules_.size());
  std::size_t size = rows_.size();
  for (const std::uint32_t id : by_use) {
    positions[id] = packed.rules.size();
    packed.rules.push_back(rules_[id]);
    if (positions[id] >= RuleTable::kRareRule)
      size += std::size_t{uses[id]} * RuleTable::kRareDigits;
  }
  packed.rows.resize(size);

  std::size_t from = 0;
  std::size_t to = 0;
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    packed.blocks[block] = to;
    const std::size_t end = block + 1 < blocks_.size() ? blocks_[block + 1] : rows_.size();
    for (; from < end; ++from) {
      const auto put = [&](std::uint32_t digit) {
        packed.rows[to++] = digit << RuleTable::kBlockBits | (rows_[from] & RuleTable::kInBlock);
      };
      const std::uint32_t position = positions[rows_[from] >> RuleTable::kBlockBits];
      if (position >= RuleTable::kRareRule) {
        for (unsigned place = RuleTable::kRareDigits; place-- > 0;) {
          put(position >> (place * RuleTable::kDigitBits) & RuleTable::kRareRule);
        }
      }
      put(std::min(position, RuleTable::kRareRule));
    }
  }
  return packed;
}

}  // namespace oprof
