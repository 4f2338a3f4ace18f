// Where a uprobe or a kprobe goes.
#pragma once

#include <cstdint>
#include <string>

#include "libop/base/error.h"

namespace oprof {

struct SymbolAndOffset {
  std::string symbol;
  std::uint64_t offset = 0;
};

// "SYMBOL" or "SYMBOL+OFFSET".
SymbolAndOffset split_symbol_offset(const std::string& text);

// The absolute path of a file, a program in $PATH, or a system library such as "libc".
std::string find_probed_file(const std::string& name);

// The file offset of a function, by its mangled or demangled name, or of a link-time address.
// Throws Error unless exactly one place fits.
std::uint64_t find_probe_offset(const std::string& path, const std::string& site);

Error explain_kprobe_refusal(const std::string& symbol, int errnum);

}  // namespace oprof
