// The table that Go's runtime needs for its own stack traces, and that stripping therefore leaves.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "libop/image/elf_file.h"

namespace oprof {

struct GoFunction {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;  // A NUL follows it.
  // Its frame's size by address, in Go's encoding, and whatever follows that. Empty for C code.
  Bytes frame_sizes;
  bool is_root = false;
  bool sets_stack_pointer = false;  // In a way that `frame_sizes` does not tell.
};

bool is_go_binary(const ElfFile& file);

// In order. Go 1.18 and later.
std::vector<GoFunction> go_functions(const ElfFile& file);

}  // namespace oprof
