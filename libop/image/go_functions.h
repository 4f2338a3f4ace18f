#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "libop/image/go_table.h"

namespace oprof {

struct GoFunction {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;  // A NUL follows it.
  // Its frame's size, for GoValues, and whatever follows that. Empty for C code.
  Bytes frame_sizes;
  bool is_root = false;
  bool sets_stack_pointer = false;  // In a way that `frame_sizes` does not tell.
};

// Those of Go's table, in order. A partial copy has none.
std::vector<GoFunction> go_functions(const ElfFile& file);

}  // namespace oprof
