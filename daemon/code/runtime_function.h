#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/parser/named_code.h"

namespace oprof {

// A function that no binary lists. It never changes, so frames and threads share it.
struct RuntimeFunction {
  // Generated code, which has a place in memory.
  static RuntimeFunction generated(NamedCode code, std::string file = {},
                                   std::uint32_t first_line = 0, std::string instructions = {});
  // One of a script or of bytecode. It gets a place of its own, the same in every process.
  // `language` must outlive it.
  static RuntimeFunction of_script(std::string_view language, std::string name, std::string file,
                                   std::uint32_t first_line);

  // For a script's function: the address that stands for one of its lines.
  [[nodiscard]] std::uint64_t address_of(std::uint32_t line) const {
    return code.start + (line - first_line < code.size ? line - first_line : 0);
  }

  NamedCode code;
  std::uint64_t key = 0;  // A hash of all the rest.
  std::string_view language;
  std::string file;
  std::uint32_t first_line = 0;
  std::string instructions;  // Of generated code, if its runtime has told them.
  bool inlined = false;      // It stands for the function where that was compiled into its caller.
};

}  // namespace oprof
