#pragma once

#include <string>
#include <string_view>

namespace oprof {

// Writes a demangled C++ name's standard library types as people do: without inline namespaces,
// ABI tags and default template arguments, and with std::string for its basic_string.
std::string shorten_standard_names(std::string_view name);
std::string without_template_arguments(std::string_view name);

}  // namespace oprof
