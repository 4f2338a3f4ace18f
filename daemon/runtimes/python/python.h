// CPython 3.9 to 3.15, on 64-bit machines.
#pragma once

#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/python/bpf/layout.h"
}

bool is_likely_python(std::string_view base_name);
std::optional<Interpreter> recognise_python(const ParsedBinary& binary);
ScriptCode read_python_code(const DescribedCode& described);
// `minor_version` tells the table's format.
std::vector<ScriptLine> read_python_lines(Bytes table, unsigned minor_version,
                                          std::uint32_t first_line);
// Its functions and classes, named as by __qualname__.
ScriptDefinitions find_python_definitions(std::string_view source);

inline constexpr ScriptLanguage kPython = {.number = bpf::kPythonLanguage,
                                           .name = "python",
                                           .is_likely_file = is_likely_python,
                                           .recognise = recognise_python,
                                           .read_code = read_python_code,
                                           .find_definitions = find_python_definitions};

}  // namespace oprof
