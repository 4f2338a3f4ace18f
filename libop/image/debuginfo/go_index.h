#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "libop/image/debuginfo/source_line.h"
#include "libop/image/go_lines.h"

namespace oprof {

// Lines and inlines of Go's functions by link-time address. Each is read when first asked about.
class GoIndex {
 public:
  explicit GoIndex(GoLines lines) : lines_(std::move(lines)) {}

  bool tells_of(std::uint64_t address) { return function_at(address) != nullptr; }
  SourceLine line_at(std::uint64_t address);
  std::vector<SourceFrame> frames_at(std::uint64_t address);
  SourceLine function_line(std::uint64_t address);

 private:
  const GoFunctionLines* function_at(std::uint64_t address);

  GoLines lines_;
  std::map<std::uint64_t, GoFunctionLines> functions_;  // By their ends.
};

}  // namespace oprof
