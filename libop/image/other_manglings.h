// The manglings that libiberty does not know, or knows only in part.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace oprof {

// In Rust's older scheme, libiberty leaves an identifier as it is from its first letter beyond
// ASCII on. This decodes the rest.
std::string finish_rust_name(std::string_view rest);

// "camlStdlib__List__map_482" is Stdlib.List.map_482, whose number tells namesakes apart. From
// OCaml 5.1 on the last separator is "." or "$". "$2b" or "$$2b" is a character, here "+".
std::optional<std::string> expand_ocaml(std::string_view name, bool with_number);

// As perf's JVMTI agent writes it: "Ljava/lang/String;charAt(I)C" is
// "char java.lang.String.charAt(int)", or without types "java.lang.String.charAt".
std::optional<std::string> expand_java(std::string_view name, bool with_types);

}  // namespace oprof
