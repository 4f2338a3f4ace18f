// CRuby 3.1 to 4.0, on 64-bit machines.
#pragma once

#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

bool is_likely_ruby(std::string_view base_name);
std::optional<Interpreter> recognise_ruby(const ParsedBinary& binary);
ScriptCode read_ruby_code(const DescribedCode& described);
std::span<const Rule> yjit_rules(const ParsedBinary& interpreter, const MappedCode& memory);

inline constexpr ScriptLanguage kRuby = {bpf::kRubyLanguage, "ruby",         is_likely_ruby,
                                         recognise_ruby,     read_ruby_code, LoopShape::kDispatcher,
                                         yjit_rules};

}  // namespace oprof
