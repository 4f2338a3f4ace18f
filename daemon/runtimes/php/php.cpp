#include "daemon/runtimes/php/php.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/cfi/architecture.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/php/bpf/layout.h"
}

namespace {

struct PhpVersion {
  std::string_view interface;
  std::uint16_t current_frame;  // In executor_globals.
  bpf::php_layout layout;
};

// By each version's Zend/zend_compile.h and zend_globals.h.
constexpr PhpVersion kPhpVersions[] = {
    {"API20200930", 488, {68, 72, 144, 152}},   // 8.0
    {"API20210902", 488, {68, 72, 144, 152}},   // 8.1
    {"API20220829", 488, {80, 88, 152, 160}},   // 8.2
    {"API20230831", 488, {76, 80, 144, 152}},   // 8.3
    {"API20240924", 488, {96, 104, 168, 176}},  // 8.4
    {"API20250925", 512, {96, 104, 168, 176}},  // 8.5
};

Error unknown_php(std::string_view which) {
  return unknown_interpreter(which, "PHP 8.0 to 8.5 without thread safety");
}

// As debug_backtrace() and exceptions call it.
std::string_view name_of_php_file(std::uint32_t form) {
  switch (form) {
    case bpf::kPhpEval:
      return "eval";
    case bpf::kPhpInclude:
      return "include";
    case bpf::kPhpIncludeOnce:
      return "include_once";
    case bpf::kPhpRequire:
      return "require";
    case bpf::kPhpRequireOnce:
      return "require_once";
    default:
      return "{main}";
  }
}

// The frame of a regular expression that PCRE2 has compiled for x86-64 has no one size. But rbp
// points to its arguments, which lie at most a few words into its caller's frame.
constexpr Rule pcre_rule(std::int32_t words) {
  using Where = SavedRegister::Where;
  return {.kind = Rule::Kind::kInferred,
          .cfa_register = kX86_64.frame_pointer,
          .cfa_offset = -8 * words,
          .return_address = {.where = Where::kAtCfa, .offset = -8},
          .frame_pointer = {.where = Where::kAtCfa, .offset = -48},
          .base_pointer = {.where = Where::kAtCfa, .offset = -16}};
}

}  // namespace

bool is_likely_php(std::string_view base_name) {
  return base_name.starts_with("php") || base_name.starts_with("libphp");
}

std::optional<Interpreter> recognise_php(const ParsedBinary& binary) {
  const RuntimeSymbol* build = binary.runtime_symbol("ZEND_MODULE_BUILD_ID");
  if (build == nullptr) return std::nullopt;
  const std::string_view interface =
      text_of(build->contents).substr(0, kPhpVersions[0].interface.size());
  const auto* version = std::ranges::find(kPhpVersions, interface, &PhpVersion::interface);
  if (version == std::end(kPhpVersions))
    throw unknown_php(fmt::format("PHP with the interface {}", interface));
  const RuntimeSymbol* globals = binary.runtime_symbol("executor_globals");
  if (globals == nullptr) throw unknown_php("a thread-safe (ZTS) build of PHP");
  if (!is_for_known_cpu(binary)) throw unknown_php("PHP on this kind of CPU");
  return Interpreter::of(globals->address + version->current_frame, version->layout);
}

ScriptCode read_php_code(const DescribedCode& described) {
  // An anonymous class's name goes on, after a NUL, with where it was written.
  const std::string_view scope = described.scope.substr(0, described.scope.find('\0'));
  const std::string_view name =
      described.form == bpf::kPhpFunction ? described.name : name_of_php_file(described.form);
  return {fmt::format("{}{}{}", scope, scope.empty() ? "" : "::", name),
          std::string(described.file)};
}

// Opcache's code lies in its shared memory, unlike that of regular expressions. It runs in the
// frame of execute_ex, which has one rule except for a few bytes: so that is what two places say.
std::span<const Rule> compiled_php_rules(const ParsedBinary& interpreter,
                                         const MappedCode& memory) {
  static constexpr std::array kPcreRules = {pcre_rule(0), pcre_rule(2), pcre_rule(4), pcre_rule(6)};
  const RuntimeSymbol* loop = interpreter.runtime_symbol("execute_ex");
  if (interpreter.facts().machine != kX86_64.machine || loop == nullptr) return {};
  if (!memory.is_shared) return kPcreRules;
  const auto at_quarter = [&](unsigned quarter) {
    return &interpreter.rules().find(loop->address + quarter * loop->size / 4);
  };
  return {at_quarter(*at_quarter(1) == *at_quarter(2) ? 1 : 3), 1};
}

}  // namespace oprof
