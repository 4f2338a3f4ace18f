#pragma once

#include <cstdint>
#include <memory>

#include "libop/base/time.h"
#include "libop/model/label.h"

namespace oprof {

// A waker, or a wait that lends its stack, has a sample of its own. That counts nothing, and leaves
// its stack here for the labels of waits.
struct LabelStack {
  std::string_view key;
  bool is_coming = false;  // That sample waits for nothing any more, or was dropped.
  StackId stack = 0;
  std::uint64_t catalog = 0;  // Which one that is in.
};

// What only a wait has.
struct WaitDetail {
  std::uint64_t samples = 0;
  std::uint64_t longest = 0;
  Nanoseconds span = 0;
  Nanoseconds span_after = 0;
  Labels labels;
  bool has_place = true;  // False for a total.
  // If not 0, its last label is this address, which a variable's name may replace.
  std::uint64_t futex = 0;
  std::shared_ptr<LabelStack> stack_label;
  bool is_for_label = false;
};

}  // namespace oprof
