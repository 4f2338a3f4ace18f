// Perl 5.36 to 5.44, with threads or without, on 64-bit machines.
#pragma once

#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

bool is_likely_perl(std::string_view base_name);
std::optional<Interpreter> recognise_perl(const ParsedBinary& binary);
ScriptCode read_perl_code(const DescribedCode& described);

inline constexpr ScriptLanguage kPerl = {bpf::kPerlLanguage, "perl",
                                         is_likely_perl,     recognise_perl,
                                         read_perl_code,     LoopShape::kDispatcher};

}  // namespace oprof
