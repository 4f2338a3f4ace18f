#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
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

  // A partial copy may lack the symbols, but the functions in sampled stacks were named at the
  // time.
  void add_recorded(const Catalog& catalog);
  // "1179 <heavy+0x30>", or the bare number where no symbol holds that link-time address.
  std::string write(std::uint64_t address);

 private:
  std::optional<FunctionSymbol> function_at(std::uint64_t address);
  std::optional<FunctionSymbol> data_at(std::uint64_t address);

  const Image& image_;
  const ElfFile& file_;
  const ElfFile* debug_file_;
  Demangling demangling_;
  SymbolTable functions_;
  std::map<std::uint64_t, Symbol> recorded_;  // By start.
  std::pair<const Symbol*, std::size_t> last_added_;
  std::optional<std::vector<NamedSymbol>> data_;  // By address.
};

}  // namespace oprof
