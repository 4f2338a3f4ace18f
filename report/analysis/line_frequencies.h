// Estimates how often each source line ran, in the terms of compilers that take sampled profiles.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "libop/image/debuginfo/image_finder.h"

namespace oprof {

// It stays the same when lines are added above the function.
struct LineInFunction {
  std::uint16_t offset = 0;  // From the function's first line.
  std::uint32_t discriminator = 0;

  auto operator<=>(const LineInFunction&) const = default;
};

// A function, or one place where it is inlined. The numbers are only in proportion to each other.
struct LineFrequencies {
  std::uint64_t entry = 0;
  std::map<LineInFunction, std::uint64_t> lines;
  std::map<std::pair<LineInFunction, std::string>, LineFrequencies> inlined;

  [[nodiscard]] std::uint64_t total() const;
};

struct FunctionWeights {
  const Symbol* symbol = nullptr;
  std::map<std::uint64_t, std::uint64_t> weights;  // By address.
};

// LLVM also keeps in a discriminator how often it has copied the code, as in unrolling a loop.
enum class Discriminators { kPlain, kLlvm };

// Adds the function under its mangled name, unless it has no debug information. A sample tells time
// and not frequency, so each basic block's weight is divided by its number of instructions.
void add_line_frequencies(const FunctionWeights& function, Binary& binary, Discriminators kind,
                          std::map<std::string, LineFrequencies>& functions);

}  // namespace oprof
