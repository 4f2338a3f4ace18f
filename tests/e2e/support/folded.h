#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace oprof::test {

struct FoldedStack {
  std::string comm;
  std::vector<std::string> frames;  // From the root to the leaf, without "[truncated]".
  bool truncated = false;
  std::uint64_t number = 0;

  [[nodiscard]] bool passes_through(std::string_view function) const;
};

// What `opreport --format=folded` printed.
struct Folded {
  explicit Folded(std::string_view text);

  [[nodiscard]] std::uint64_t total() const;
  [[nodiscard]] std::uint64_t self(std::string_view function) const;     // As the leaf.
  [[nodiscard]] std::uint64_t through(std::string_view function) const;  // Anywhere on the stack.
  [[nodiscard]] std::uint64_t of_comm(std::string_view comm) const;

  std::vector<FoldedStack> stacks;
};

}  // namespace oprof::test
