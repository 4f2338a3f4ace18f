// PHP 8.0 to 8.5 without thread safety, on 64-bit machines.
#pragma once

#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

bool is_likely_php(std::string_view base_name);
std::optional<Interpreter> recognise_php(const ParsedBinary& binary);
ScriptCode read_php_code(const DescribedCode& described);
std::span<const Rule> compiled_php_rules(const ParsedBinary& interpreter, const MappedCode& memory);

inline constexpr ScriptLanguage kPhp = {bpf::kPhpLanguage, "php",
                                        is_likely_php,     recognise_php,
                                        read_php_code,     LoopShape::kFunctionOrCompiled,
                                        compiled_php_rules};

}  // namespace oprof
