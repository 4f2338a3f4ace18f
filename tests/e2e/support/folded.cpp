#include "tests/e2e/support/folded.h"

#include <algorithm>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof::test {
namespace {

template <typename Matches>
std::uint64_t sum_where(const std::vector<FoldedStack>& stacks, Matches matches) {
  std::uint64_t sum = 0;
  for (const FoldedStack& stack : stacks) sum += matches(stack) ? stack.number : 0;
  return sum;
}

}  // namespace

bool FoldedStack::passes_through(std::string_view function) const {
  return std::find(frames.begin(), frames.end(), function) != frames.end();
}

Folded::Folded(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::size_t space = line.rfind(' ');
    const std::optional<std::uint64_t> number = parse_unsigned(line.substr(space + 1));
    const std::vector<std::string_view> names = split(line.substr(0, space), ';');
    if (!number || names.size() < 2) throw Error("not a folded stack: " + std::string(line));
    const bool truncated = names[1] == "[truncated]";
    stacks.push_back({std::string(names[0]),
                      {names.begin() + (truncated ? 2 : 1), names.end()},
                      truncated,
                      *number});
  }
}

std::uint64_t Folded::total() const {
  return sum_where(stacks, [](const FoldedStack&) { return true; });
}

std::uint64_t Folded::self(std::string_view function) const {
  return sum_where(stacks, [&](const FoldedStack& stack) {
    return !stack.frames.empty() && stack.frames.back() == function;
  });
}

std::uint64_t Folded::through(std::string_view function) const {
  return sum_where(stacks,
                   [&](const FoldedStack& stack) { return stack.passes_through(function); });
}

std::uint64_t Folded::of_comm(std::string_view comm) const {
  return sum_where(stacks, [&](const FoldedStack& stack) { return stack.comm == comm; });
}

}  // namespace oprof::test
