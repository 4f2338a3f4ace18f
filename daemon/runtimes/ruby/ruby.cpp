#include "daemon/runtimes/ruby/ruby.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/cfi/architecture.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/ruby/bpf/layout.h"
}

namespace {

constexpr std::array<std::uint32_t, 5> kRubyVersions = {301, 302, 303, 304, 400};

// By each version's vm_core.h and internal/class.h, or its functions that read those fields.
bpf::ruby_layout ruby_layout_of(std::size_t version) {
  using Versions = std::array<__u16, kRubyVersions.size()>;
  return {.vm_shapes = 376,
          .class_storage = Versions{bpf::kRubyInTable, bpf::kRubyByShape, bpf::kRubyInFields,
                                    bpf::kRubyInFields, bpf::kRubyInFields}[version],
          .class_object = Versions{0, 0, 128, 128, 136}[version],
          .singleton_flag = Versions{0x1000, 0x1000, 0x1000, 0x2000, 0x2000}[version],
          .thread_context = Versions{40, 48, 48, 48, 48}[version],
          .frame_size = Versions{64, 64, 56, 56, 56}[version],
          .code_lines = Versions{120, 112, 112, 112, 112}[version],
          .first_line_shift = Versions{1, 0, 0, 0, 0}[version],
          .short_string = Versions{16, 24, 24, 24, 24}[version]};
}

// Of ruby_global_symbols.ids. That has no symbol in a stripped file, but rb_sym_all_symbols starts
// by passing the field before it to a function. The reader checks the type of all that it finds.
std::uint64_t ruby_names_address(const ParsedBinary& binary, const RuntimeSymbol& all_symbols) {
  if (const RuntimeSymbol* symbols = binary.runtime_symbol("ruby_global_symbols")) {
    return symbols->address + 16;
  }
  constexpr std::string_view kLoadFirstArgument = "\x48\x8b\x3d";  // mov OFFSET(%rip),%rdi
  const std::size_t load =
      text_of(all_symbols.contents).substr(0, all_symbols.size).find(kLoadFirstArgument);
  if (load == std::string_view::npos) return binary.text_address();
  ByteReader code(all_symbols.contents);
  code.seek(load + kLoadFirstArgument.size());
  const auto offset = code.read<std::int32_t>();
  return all_symbols.address + load + kLoadFirstArgument.size() + sizeof offset + offset + 8;
}

Error unknown_ruby(std::string_view which) { return unknown_interpreter(which, "Ruby 3.1 to 4.0"); }

// On x86-64, YJIT's code is entered by pushing r13, r12 and rbx, and its methods jump to each
// other.
constexpr Rule yjit_rule(std::int32_t more_words) {
  using Where = SavedRegister::Where;
  return {.kind = Rule::Kind::kInferred,
          .cfa_register = kX86_64.stack_pointer,
          .cfa_offset = 8 * (4 + more_words),
          .return_address = {.where = Where::kAtCfa, .offset = -8},
          .base_pointer = {.where = Where::kAtCfa, .offset = -32}};
}

// The labels of a file's own code lie in the binary, whose pages a fork's child may not have yet.
std::string_view unread_ruby_name(std::uint32_t form) {
  constexpr std::uint32_t kTopCode = 0;
  constexpr std::uint32_t kMainCode = 7;
  if ((form & bpf::kRubyCFunction) != 0) return "[C function]";
  const std::uint32_t type = form >> bpf::kRubyCodeTypeShift;
  return type == kMainCode ? "<main>" : type == kTopCode ? "<top (required)>" : "";
}

}  // namespace

bool is_likely_ruby(std::string_view base_name) {
  return base_name.starts_with("ruby") || base_name.starts_with("libruby");
}

std::optional<Interpreter> recognise_ruby(const ParsedBinary& binary) {
  const RuntimeSymbol* all_symbols = binary.runtime_symbol("rb_sym_all_symbols");
  const RuntimeSymbol* interface = binary.runtime_symbol("ruby_api_version");
  if (all_symbols == nullptr || interface == nullptr) return std::nullopt;
  const auto numbers = ByteReader(interface->contents).read<std::array<std::uint32_t, 2>>();
  const std::string name = fmt::format("Ruby {}.{}", numbers[0], numbers[1]);
  const auto* version = std::ranges::find(kRubyVersions, 100 * numbers[0] + numbers[1]);
  if (version == kRubyVersions.end()) throw unknown_ruby(name);
  if (!is_for_known_cpu(binary)) throw unknown_ruby(name + " on this kind of CPU");

  bpf::ruby_layout layout = ruby_layout_of(version - kRubyVersions.begin());
  const std::uint64_t state = ruby_names_address(binary, *all_symbols);
  if (const RuntimeSymbol* vm = binary.runtime_symbol("ruby_current_vm_ptr")) {
    layout.vm_from_state = static_cast<__s32>(vm->address - state);
  }
  return Interpreter::of(state, layout);
}

// As the backtraces of Ruby 3.4 do: "block in Shop#serve", "Shop.open", "<class:Shop>".
ScriptCode read_ruby_code(const DescribedCode& described) {
  constexpr std::string_view kIn = " in ";
  const bool is_c = (described.form & bpf::kRubyCFunction) != 0;
  std::string name(described.name.empty() ? unread_ruby_name(described.form) : described.name);
  const std::size_t last_in = is_c ? std::string::npos : name.rfind(kIn);
  const std::size_t method = last_in == std::string::npos ? 0 : last_in + kIn.size();
  // Operators start with "<" too, and a class without a constant has a name like "#<Class:0x7f>".
  const bool is_method = !(name.size() > method + 3 && name[method] == '<' && name.back() == '>');
  if (is_method && !name.empty() && !described.scope.empty() && !described.scope.starts_with('#')) {
    const bool is_singleton = (described.form & bpf::kRubySingletonMethod) != 0;
    name.insert(method, fmt::format("{}{}", described.scope, is_singleton ? '.' : '#'));
  }
  return {std::move(name), std::string(described.file)};
}

std::span<const Rule> yjit_rules(const ParsedBinary& interpreter, const MappedCode&) {
  // From 3.3, the stub that has a branch compiled pushes six more registers.
  static constexpr std::array kRules = {yjit_rule(0), yjit_rule(6)};
  return std::span(kRules).first(interpreter.facts().machine == kX86_64.machine ? kRules.size()
                                                                                : 0);
}

}  // namespace oprof
