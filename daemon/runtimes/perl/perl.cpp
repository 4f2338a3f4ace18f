#include "daemon/runtimes/perl/perl.h"

#include <fmt/format.h>

namespace oprof {

namespace bpf {
#include "daemon/runtimes/perl/bpf/layout.h"
}

namespace {

constexpr unsigned kOldestPerl = 36;
constexpr unsigned kNewestPerl = 44;

Error unknown_perl(std::string_view which) {
  return unknown_interpreter(which, fmt::format("Perl 5.{} to 5.{}", kOldestPerl, kNewestPerl));
}

// A NUL and a byte of flags follow it, which say if it is UTF-8 or Latin-1.
std::string decode_perl_key(std::string_view key) {
  if (key.size() < 2) return {};
  const bool is_utf8 = (key.back() & 1) != 0;
  key.remove_suffix(2);
  if (is_utf8) return std::string(key);
  std::string text;
  for (const char byte : key) text += utf8_of(static_cast<unsigned char>(byte));
  return text;
}

}  // namespace

bool is_likely_perl(std::string_view base_name) {
  return base_name.starts_with("perl") || base_name.starts_with("libperl");
}

std::optional<Interpreter> recognise_perl(const ParsedBinary& binary) {
  const RuntimeSymbol* revision = binary.runtime_symbol("PL_revision");
  const RuntimeSymbol* version = binary.runtime_symbol("PL_version");
  if (binary.runtime_symbol("Perl_runops_standard") == nullptr || revision == nullptr ||
      version == nullptr) {
    return std::nullopt;
  }
  const auto major = std::to_integer<unsigned>(revision->contents[0]);
  const auto minor = std::to_integer<unsigned>(version->contents[0]);
  const std::string name = fmt::format("Perl {}.{}", major, minor);
  // Odd versions are under development.
  if (major != 5 || minor < kOldestPerl || minor > kNewestPerl || minor % 2 != 0)
    throw unknown_perl(name);
  if (!is_for_known_cpu(binary)) throw unknown_perl(name + " on this kind of CPU");

  const RuntimeSymbol* statement = binary.runtime_symbol("PL_curcop");
  const RuntimeSymbol* state =
      binary.runtime_symbol(statement != nullptr ? "PL_curstackinfo" : "PL_curinterp");
  if (state == nullptr) throw unknown_perl("this build of " + name);
  bpf::perl_layout layout{.is_threaded = binary.runtime_symbol("PL_thr_key") != nullptr};
  if (statement != nullptr)
    layout.statement_from_state = static_cast<__s32>(statement->address - state->address);
  return Interpreter::of(state->address, layout);
}

// As `caller` does, which has no name for the main program.
ScriptCode read_perl_code(const DescribedCode& described) {
  std::string name = described.form == bpf::kPerlSub    ? decode_perl_key(described.name)
                     : described.form == bpf::kPerlEval ? "(eval)"
                                                        : "<main>";
  if (!name.empty() && !described.scope.empty())
    name.insert(0, decode_perl_key(described.scope) + "::");
  return {std::move(name), std::string(described.file)};
}

}  // namespace oprof
