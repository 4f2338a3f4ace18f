// What the last stage takes. It points into no ring, image or address space.
#pragma once

#include <cstdint>

#include "daemon/code/frames.h"
#include "daemon/tasks/tracked_task.h"

namespace oprof {

// The ids are the open catalog's, and start again with each segment.
struct FinishedSample {
  Nanoseconds time = 0;
  Nanoseconds duration = 0;  // Up to `time`; 0 for a moment.
  std::uint32_t event = 0;   // From Recorder::add_event().
  TaskIdentity* task = nullptr;
  std::uint32_t cpu = kAnyCpu;
  InternedSample stack;
  LabelId labels = 0;
  std::uint64_t samples = 0;  // A source may have summed several.
  std::uint64_t weight = 0;
  std::uint64_t longest = 0;
};

}  // namespace oprof
