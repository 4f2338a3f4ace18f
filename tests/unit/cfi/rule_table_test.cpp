#include "libop/cfi/rule_table.h"

#include <rapidcheck.h>

#include <map>

#include "tests/support/catch.h"

namespace oprof::test {
namespace {

Rule rule_numbered(std::int32_t number) {
  return {.kind = Rule::Kind::kCall, .cfa_offset = number};
}

TEST_CASE("each address has the rule that was last added at or before it, common or rare") {
  CHECK(rc::check([] {
    constexpr std::uint64_t kBase = 0x1000;
    RuleTableBuilder builder(kBase);
    std::map<std::uint64_t, Rule> truth = {{0, Rule{}}};
    const int rules = *rc::gen::element(3, 400);
    const int longest_step = *rc::gen::element(2, 40, 1500);
    std::uint64_t address = kBase + *rc::gen::inRange(0, 2);
    for (int count = 0; count < 600; ++count) {
      const Rule rule = rule_numbered(*rc::gen::resize(100, rc::gen::inRange(0, rules)));
      builder.add(address, rule);
      truth.erase(truth.lower_bound(address), truth.end());
      truth[address] = rule;
      address =
          std::max(kBase, address + *rc::gen::resize(100, rc::gen::inRange(-1, longest_step + 1)));
    }
    const PackedRules packed = builder.pack();
    for (const auto& row : truth) {
      for (const std::uint64_t at : {row.first - 1, row.first, row.first + 1, row.first + 600}) {
        if (row.first == 0) continue;
        const Rule& wanted = std::prev(truth.upper_bound(at))->second;
        RC_ASSERT(packed.table().find(at) == wanted);
        RC_ASSERT(builder.rule_at(at) == wanted);
      }
    }
  }));
}

TEST_CASE("a table holds a rule of its own for each of 100,000 bytes") {
  constexpr std::int32_t kCount = 100'000;
  RuleTableBuilder builder(0);
  for (std::int32_t at = 0; at < kCount; ++at) builder.add(at, rule_numbered(at));
  const PackedRules packed = builder.pack();
  std::int32_t right = 0;
  for (std::int32_t at = 0; at < kCount; ++at) {
    right += packed.table().find(at) == rule_numbered(at) ? 1 : 0;
  }
  CHECK(right == kCount);
}

}  // namespace
}  // namespace oprof::test
