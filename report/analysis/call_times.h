// Sums of timed calls. They need Detail::calls, and Detail::stacks for their callers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "report/analysis/table.h"

namespace oprof {

struct CallSum {
  std::uint64_t calls = 0;
  std::uint64_t self = 0;
  std::uint64_t longest = 0;
  std::uint64_t in_outermost = 0;  // In the calls that lay within no other of their function.

  // Each moment once. Where only inner calls are chosen, just their self time is known to be so.
  [[nodiscard]] std::uint64_t total() const { return std::max(self, in_outermost); }
};

struct FunctionCalls : CallSum {
  // The calls that took at least `from`, and less than `to`.
  struct Bar {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t calls = 0;
  };

  GroupId group = 0;
  EventId event = 0;
  FunctionId function = 0;
  std::uint64_t unfinished = 0;
  std::map<std::uint64_t, CallSum> buckets;  // By their least duration.
  std::map<FunctionId, CallSum> callers;

  // The duration that so many percent of the calls did not exceed, to within its bucket.
  [[nodiscard]] std::uint64_t percentile(unsigned percent) const;
  // By powers of two, from the shortest call to the longest.
  [[nodiscard]] std::vector<Bar> histogram() const;
};

// The greatest total first.
std::vector<FunctionCalls> sum_calls(const Breakdown& breakdown);

}  // namespace oprof
