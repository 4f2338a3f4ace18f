#pragma once

#include <cstdint>
#include <string_view>

namespace oprof {

// The views in these last as long as the Binary that gave them.
struct SourceLine {
  std::string_view file;   // As full a path as the compiler recorded; empty if unknown.
  std::uint32_t line = 0;  // 0 for code that the compiler credits to no line.

  [[nodiscard]] bool known() const { return !file.empty(); }
  auto operator<=>(const SourceLine&) const = default;
};

struct SourceFrame {
  std::string_view function;        // Mangled where the debug information has that; may be empty.
  SourceLine position;              // Where in that function: the instruction, or the inlined call.
  std::uint32_t first_line = 0;     // Where that function is declared; 0 if unknown.
  std::uint32_t discriminator = 0;  // Tells the basic blocks of the position's line apart.

  bool operator==(const SourceFrame&) const = default;
};

}  // namespace oprof
