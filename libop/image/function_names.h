// What compilers and linkers do to a function's name: they give parts and copies of it a suffix,
// and fold functions whose code is identical into one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oprof {

bool is_mangled(std::string_view name);  // By a compiler of C++ or Rust.

// "parse" for "parse.cold", "parse.isra.0" or "parse.part.1.cold". Also for a mangled name.
std::string_view without_clone_suffix(std::string_view name);
// Whether it names a piece of a function, which is jumped to in mid-frame and never called:
// "parse.cold" or "parse.__part.2". Go's own names can look the same.
bool is_split_off(std::string_view name);

// Nothing tells which of several folded functions ran, so their symbol has all their names:
// "first | second".
inline constexpr std::string_view kFoldedSeparator = " | ";
std::vector<std::string_view> folded_names(std::string_view symbol);  // One, for most symbols.

// Whether two names of the same code are likely to be two functions in the source. Otherwise they
// are one: free and __libc_free, or the variants of a C++ constructor.
bool are_distinct_functions(std::string_view first, std::string_view second);

// Each way in which a user may name a symbol's code: mangled, demangled, or without parameters,
// by any function folded into it, and by the function of which it is a part or a copy.
std::vector<std::string> spellings_of(std::string_view symbol);

}  // namespace oprof
