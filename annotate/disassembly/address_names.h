#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/image/debuginfo/image_finder.h"
#include "libop/image/demangle.h"
#include "libop/image/symbol_table.h"

namespace oprof {

// Names the code and data that a binary's instructions refer to.
class AddressNames {
 public:
  // The binary's file must have been found.
  AddressNames(Binary& binary, Demangling demangling);

  // "1179 <heavy+0x30>", or the bare number where no symbol holds that link-time address.
  std::string write(std::uint64_t address);

 private:
  std::optional<FunctionSymbol> data_at(std::uint64_t address);

  const ElfFile& file_;
  const ElfFile* debug_file_;
  Demangling demangling_;
  SymbolTable functions_;
  std::optional<std::vector<NamedSymbol>> data_;  // By address.
};

}  // namespace oprof
