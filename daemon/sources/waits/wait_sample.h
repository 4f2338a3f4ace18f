#pragma once

#include <linux/types.h>

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/recorder/batch.h"
#include "libop/base/byte_reader.h"
#include "libop/model/slice.h"

namespace oprof {

namespace bpf {
#include "daemon/bpf/programs/capture_layouts.h"
#include "daemon/bpf/programs/stack_gaps.h"
}  // namespace bpf

// One wait, or a total of many. It borrows what it points to.
struct WaitSample {
  std::uint32_t event = 0;  // For a Replay.
  // CLOCK_MONOTONIC. It chooses the tick, and the mappings and name that the thread had.
  Nanoseconds time = 0;
  std::uint32_t pid = 0;  // In the collector's pid namespace.
  std::uint32_t tid = 0;
  std::uint32_t cpu = kAnyCpu;

  std::uint64_t samples = 1;
  std::uint64_t weight = 0;
  std::uint64_t longest = 0;
  // The weight is spread evenly over the ticks of a span, which ends `span_after` after `time`.
  Nanoseconds span = 0;
  Nanoseconds span_after = 0;
  std::uint64_t bytes = 0;  // That I/O read, or else wrote.
  bool wrote = false;
  Labels labels;
  std::uint64_t futex = 0;  // These three are as in a WaitDetail.
  std::shared_ptr<LabelStack> stack_label;
  bool is_for_label = false;

  // With neither kernel frames nor registers, the leaf is `user_ip`. Without that too it is a
  // total, stored at kUnmappedLocation.
  std::uint64_t user_ip = 0;
  std::span<const std::uint64_t> kernel_frames;  // Innermost first.
  bool lacks_callers = false;                    // Though it has a kernel frame.
  // Innermost first, from `user_ip` on, in place of registers and a stack.
  std::span<const std::uint64_t> user_frames;
  // One value for each bit of user_register_mask(), lowest bit first, as perf gives them.
  std::span<const std::uint64_t> user_registers;
  bool user_is_32_bit = false;
  Bytes user_stack;  // From the stack pointer up.
  bpf::stack_gaps stack_gaps{};
  Bytes script;  // As in a Capture; or a stacks_capture, and the goroutine's stack.
};

// With a copy of all that it points to. `number` is its event's in the Recorder.
Sample to_sample(const WaitSample& wait, std::uint32_t number, std::uint32_t stack_depth);

class WaitSink {
 public:
  virtual ~WaitSink() = default;
  virtual void add(const WaitSample& sample) = 0;
  virtual void lose(Loss loss) = 0;
};

}  // namespace oprof
