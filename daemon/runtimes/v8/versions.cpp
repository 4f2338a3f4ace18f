// Where a version of V8 keeps what we read. Node exports most of that, as constants for debuggers.
#include <elf.h>
#include <fmt/format.h>

#include "daemon/runtimes/v8/v8.h"
#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr unsigned kOldestV8 = 10;
constexpr unsigned kNewestV8 = 14;

Error unknown_v8(const std::string& which) {
  return Error(fmt::format("the frames of {} cannot be read", which),
               "use Node 18 to 26 on x86-64, a newer oprof, or node's --perf-basic-prof");
}

bpf::v8_layout exported_layout(const ParsedBinary& binary, __u16 major) {
  const auto stated = [&](std::string_view name) -> std::optional<__u16> {
    const RuntimeSymbol* symbol = binary.runtime_symbol(fmt::format("v8dbg_{}", name));
    if (symbol == nullptr) return std::nullopt;
    return ByteReader(symbol->contents).read<__u16>();
  };
  const auto needed = [&](std::string_view name) {
    const std::optional<__u16> number = stated(name);
    if (!number) throw unknown_v8(fmt::format("a V8 without v8dbg_{}", name));
    return *number;
  };
  if (needed("TaggedSize") != 8) throw unknown_v8("a V8 with compressed pointers");
  // Up to V8 10, a Code object holds its own instructions.
  const __u16 code_type = needed("type_Code__CODE_TYPE");
  const std::optional<__u16> stream = stated("type_InstructionStream__INSTRUCTION_STREAM_TYPE");
  // What a version does not state was found in its memory.
  return {
      .major_version = major,
      .function_shared = needed("class_JSFunction__shared__SharedFunctionInfo"),
      .function_context = needed("class_JSFunction__context__Context"),
      .shared_flags = needed("class_SharedFunctionInfo__flags__int"),
      .scope_first_variable = needed("scopeinfo_idx_first_vars"),
      .bytecode_data = needed("class_BytecodeArray__data__uintptr_t"),
      .code_header = needed(stream ? "class_InstructionStream__instruction_start__uintptr_t"
                                   : "class_Code__instruction_start__uintptr_t"),
      .code_data = stated("class_Code__deoptimization_data__FixedArray").value_or(stream ? 8 : 16),
      .code_flags = stated("class_Code__flags__uint32_t").value_or(48),
      .code_size = stated("class_Code__instruction_size__int").value_or(56),
      .baseline_kind = needed("CodeKindBaseline"),
      .deopt_literals = stated("DeoptimizationDataLiteralArrayIndex").value_or(2),
      .deopt_shared =
          static_cast<__u16>(stated("DeoptimizationDataInliningPositionsIndex").value_or(7) - 1),
      .first_context_type = needed("FirstContextType"),
      .last_context_type = needed("LastContextType"),
      .script_type = needed("type_Script__SCRIPT_TYPE"),
      .shared_type = needed("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
      .bytecode_type = needed("type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
      .code_type = code_type,
      .stream_type = stream.value_or(code_type)};
}

}  // namespace

bool is_likely_node(std::string_view base_name) {
  return base_name == "node" || base_name == "nodejs" || base_name.starts_with("libnode.so");
}

std::optional<Interpreter> recognise_v8(const ParsedBinary& binary) {
  const RuntimeSymbol* version = binary.runtime_symbol("_ZN2v88internal7Version6major_E");
  if (version == nullptr) return std::nullopt;
  const auto major = ByteReader(version->contents).read<__u16>();
  if (major < kOldestV8 || major > kNewestV8) throw unknown_v8(fmt::format("V8 {}", major));
  if (binary.facts().machine != EM_X86_64) throw unknown_v8("V8 on this kind of CPU");

  bpf::v8_layout layout = exported_layout(binary, major);
  // Its code may be in several segments, but all come before its variables.
  layout.text_size =
      static_cast<__u16>((version->address - binary.text_address()) / bpf::kV8TextUnit);
  if (const RuntimeSymbol* sizes =
          binary.runtime_symbol("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
    const std::uint64_t distance = sizes->address - binary.text_address();
    layout.sizes_low = static_cast<__u16>(distance);
    layout.sizes_high = static_cast<__u16>(distance >> 16);
    layout.sizes_length = static_cast<__u16>(sizes->size);
  }
  return Interpreter::of(binary.text_address(), layout);
}

}  // namespace oprof
