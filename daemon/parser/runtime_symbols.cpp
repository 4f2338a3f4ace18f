#include "daemon/parser/runtime_symbols.h"

#include <elf.h>

#include <algorithm>

#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

struct WantedSymbol {
  std::string_view name;
  bool is_interpreter_loop = false;
};

constexpr auto kWantedSymbols = std::to_array<WantedSymbol>({
    // CPython
    {"_PyRuntime"},
    {"Py_Version"},
    {"Py_NewRef"},
    {"PyFrame_GetBack"},
    {"_PyEval_EvalFrameDefault", true},
    {"_PyEval_EvalFrameDefault.cold", true},
    // HotSpot
    {"gHotSpotVMStructs"},
    {"gHotSpotVMStructEntryArrayStride"},
    {"gHotSpotVMStructEntryTypeNameOffset"},
    {"gHotSpotVMStructEntryFieldNameOffset"},
    {"gHotSpotVMStructEntryTypeStringOffset"},
    {"gHotSpotVMStructEntryIsStaticOffset"},
    {"gHotSpotVMStructEntryOffsetOffset"},
    {"gHotSpotVMStructEntryAddressOffset"},
    {"gHotSpotVMTypes"},
    {"gHotSpotVMTypeEntryArrayStride"},
    {"gHotSpotVMTypeEntryTypeNameOffset"},
    {"gHotSpotVMTypeEntrySizeOffset"},
});

void add_runtime_symbols(const ElfFile& binary, const ElfSymbols& symbols,
                         std::vector<RuntimeSymbol>& found) {
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (!symbol.defined) continue;
    const std::string_view name = symbol.name;
    const auto wanted = std::ranges::find(kWantedSymbols, name, &WantedSymbol::name);
    if (wanted == kWantedSymbols.end() ||
        std::ranges::find(found, name, &RuntimeSymbol::name) != found.end()) {
      continue;
    }
    RuntimeSymbol& row = found.emplace_back();
    name.copy(row.padded_name.data(), row.padded_name.size());
    row.is_interpreter_loop = wanted->is_interpreter_loop ? 1 : 0;
    row.address = symbol.address;
    row.size = symbol.size;
    const Bytes contents = binary.bytes_at(symbol.address);
    std::copy_n(contents.begin(), std::min(contents.size(), row.contents.size()),
                row.contents.begin());
  }
}

}  // namespace

std::vector<RuntimeSymbol> find_runtime_symbols(const ElfFile& binary) {
  std::vector<RuntimeSymbol> found;
  const ElfSymbols exported(binary, SHT_DYNSYM);
  add_runtime_symbols(binary, exported, found);
  // A runtime exports its interface to its extensions, unless it is linked statically.
  if (!found.empty() || exported.size() <= 1) {
    add_runtime_symbols(binary, ElfSymbols(binary, SHT_SYMTAB), found);
  }
  return found;
}

}  // namespace oprof
