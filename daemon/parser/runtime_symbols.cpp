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
    // PHP
    {"execute_ex", true},
    {"execute_ex.cold", true},
    {"executor_globals"},
    // Ruby
    {"ruby_api_version"},
    {"ruby_current_vm_ptr"},
    {"ruby_global_symbols"},
    {"rb_sym_all_symbols"},
    {"rb_vm_exec", true},
    {"rb_vm_exec.cold", true},
    // Perl
    {"Perl_runops_standard", true},
    {"Perl_runops_debug", true},
    {"PL_revision"},
    {"PL_version"},
    {"PL_curinterp"},
    {"PL_thr_key"},
    {"PL_curcop"},
    {"PL_curstackinfo"},
    // V8
    {"_ZN2v88internal7Version6major_E"},
    {"_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"},
    {"v8dbg_CodeKindBaseline"},
    {"v8dbg_DeoptimizationDataInliningPositionsIndex"},
    {"v8dbg_DeoptimizationDataLiteralArrayIndex"},
    {"v8dbg_FirstContextType"},
    {"v8dbg_LastContextType"},
    {"v8dbg_TaggedSize"},
    {"v8dbg_class_BytecodeArray__data__uintptr_t"},
    {"v8dbg_class_Code__deoptimization_data__FixedArray"},
    {"v8dbg_class_Code__flags__uint32_t"},
    {"v8dbg_class_Code__instruction_size__int"},
    {"v8dbg_class_Code__instruction_start__uintptr_t"},
    {"v8dbg_class_InstructionStream__instruction_start__uintptr_t"},
    {"v8dbg_class_JSFunction__context__Context"},
    {"v8dbg_class_JSFunction__shared__SharedFunctionInfo"},
    {"v8dbg_class_SharedFunctionInfo__flags__int"},
    {"v8dbg_scopeinfo_idx_first_vars"},
    {"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
    {"v8dbg_type_Code__CODE_TYPE"},
    {"v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"},
    {"v8dbg_type_Script__SCRIPT_TYPE"},
    {"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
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

RuntimeSymbol runtime_symbol_of(std::string_view name, Bytes contents) {
  RuntimeSymbol row;
  name.copy(row.padded_name.data(), row.padded_name.size());
  std::copy_n(contents.begin(), std::min(contents.size(), row.contents.size()),
              row.contents.begin());
  return row;
}

// PHP states its interface, such as "API20220829,NTS", only in a text that has no symbol.
void add_php_build_id(const ElfFile& binary, std::vector<RuntimeSymbol>& found) {
  const ElfSection* constants = binary.section(".rodata");
  if (constants == nullptr ||
      std::ranges::find(found, "execute_ex", &RuntimeSymbol::name) == found.end())
    return;
  const Bytes bytes = binary.content(*constants);
  const std::size_t place = text_of(bytes).find("API20");
  if (place != std::string_view::npos) {
    found.push_back(runtime_symbol_of("ZEND_MODULE_BUILD_ID", bytes.subspan(place)));
  }
}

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
    RuntimeSymbol& row =
        found.emplace_back(runtime_symbol_of(name, binary.bytes_at(symbol.address)));
    row.is_interpreter_loop = wanted->is_interpreter_loop ? 1 : 0;
    row.address = symbol.address;
    row.size = symbol.size;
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
  add_php_build_id(binary, found);
  return found;
}

}  // namespace oprof
