#pragma once

#include <string>
#include <string_view>

namespace oprof {

enum class Demangling {
  kNone,
  kNormal,
  kSmart,  // Also writes the standard library's types as people do.
};

// The value of --demangle. Throws Error on any other word.
Demangling parse_demangling(std::string_view word);

// C++, Rust, D, OCaml and Java. Any other name is returned as it is, and "@plt" stays. Of folded
// functions the first three are given. Not yet printable().
std::string demangle(std::string_view name, Demangling style = Demangling::kNormal);

// Without parameters and return type: "ns::Type::method".
std::string demangle_name_only(std::string_view name);
// Also without template arguments: "std::vector<>::push_back".
std::string brief_name(std::string_view name);

}  // namespace oprof
