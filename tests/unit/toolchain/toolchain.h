// What binutils and LLVM say of a file: the truth that our readers are held to.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/image/symbol_table.h"
#include "libop/model/catalog.h"

namespace oprof::test {

struct Extent {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

// By name, from nm.
std::map<std::string, Extent> functions_by_nm(const std::string& path);
// "?" where there is none.
std::string name_at(const SymbolTable& table, std::uint64_t address,
                    const UnwindBounds& bounds = {});
// As the collector would have recorded it.
Image image_of(const std::string& path);
// The path of a library that gcc links with, such as "libc.so.6".
std::string system_library(const std::string& name);

}  // namespace oprof::test
