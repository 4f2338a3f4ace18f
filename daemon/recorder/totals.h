#pragma once

#include <cstdint>
#include <vector>

#include "libop/model/slice.h"

namespace oprof {

// What a Recorder has counted since its start.
struct Totals {
  struct OfEvent {
    std::uint64_t samples = 0;
    std::uint64_t weight = 0;
  };
  std::vector<OfEvent> events;
  std::uint64_t samples = 0;
  std::uint64_t unmapped = 0;
  std::uint64_t truncated = 0;
  std::vector<Loss> losses;
  std::uint64_t traced = 0;
  std::vector<Loss> trace_losses;
};

}  // namespace oprof
