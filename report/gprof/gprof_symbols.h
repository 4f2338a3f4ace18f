// gprof takes its names from the binary, and passes over PLT stubs and local functions such as
// NAME.cold and NAME.isra.0. It would charge their samples to whichever function lies before.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "libop/image/elf_file.h"

namespace oprof {

struct FunctionRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

class GprofSymbols {
 public:
  explicit GprofSymbols(const ElfFile& file);

  // The function that gprof should charge for the code that starts at this link-time address:
  // that one, or the one that the compiler split it from. Nothing if gprof knows neither.
  [[nodiscard]] std::optional<FunctionRange> charged_for(std::uint64_t start) const;
  // Where gprof's first function starts. It counts samples below that, and charges them to none.
  [[nodiscard]] std::uint64_t lowest() const { return lowest_; }

 private:
  std::map<std::uint64_t, FunctionRange> charged_;
  std::uint64_t lowest_ = UINT64_MAX;
};

}  // namespace oprof
