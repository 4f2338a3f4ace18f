// Where a uprobe or a kprobe goes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/base/error.h"
#include "libop/image/symbol_table.h"

namespace oprof {

struct SymbolAndOffset {
  std::string symbol;
  std::uint64_t offset = 0;
};

// "SYMBOL" or "SYMBOL+OFFSET".
SymbolAndOffset split_symbol_offset(const std::string& text);

// The absolute path of a file, a program in $PATH, or a system library such as "libc".
std::string find_probed_file(const std::string& name);

// The binary, and after it any file that has more of its symbols.
std::vector<ElfFile> with_debug_symbols(const ElfFile& binary);
std::vector<NamedSymbol> functions_of(const std::vector<ElfFile>& files);
Error no_such_function(const std::string& name, const std::string& path,
                       const std::vector<NamedSymbol>& functions);

// The file offset of a function, by its mangled or demangled name, or of a link-time address.
// Throws Error unless exactly one place fits.
std::uint64_t find_probe_offset(const ElfFile& binary, const std::string& site);

std::vector<std::string> kernel_function_names();
Error explain_kprobe_refusal(const std::string& symbol, int errnum);

}  // namespace oprof
