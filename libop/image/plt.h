// PLT stubs have no symbols, and each linker lays them out in its own way. So we decode each
// stub's jump, and take the name from the relocation that fills the slot that it jumps through.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "libop/image/elf_file.h"

namespace oprof {

struct PltStub {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view target;     // Empty for an IFUNC of this same file, which has only:
  std::uint64_t resolver = 0;  // the address of the function that chooses its code.
};

bool is_plt_section(const ElfSection& section);
std::vector<PltStub> find_plt_stubs(const ElfFile& file);

}  // namespace oprof
