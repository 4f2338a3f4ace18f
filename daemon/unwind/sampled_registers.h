#pragma once

#include <cstdint>

#include "daemon/unwind/unwinder.h"
#include "libop/cfi/machine_state.h"

namespace oprof {

// Where a thread is, in one of its frames.
struct FrameState {
  const Architecture* cpu = nullptr;
  std::uint64_t pc = 0;
  // It was stopped at `pc`. Else `pc` is a return address, and the call lies before it.
  bool interrupted = true;
  bool guessed = false;  // It was reached by a frame pointer, which the code may not have kept.
  Registers registers;
  // Where the thread's goroutine stopped, if it has left its stack. 0 if that is not known.
  std::uint64_t goroutine_sp = 0;
  std::uint64_t goroutine_pc = 0;
  bool left_goroutine = false;  // It has passed Go's scheduler.
};

// False if the sample has no registers that we know. `machine` is 0 for our own.
bool load_sampled_registers(const RawSample& sample, std::uint16_t machine, FrameState& state);

}  // namespace oprof
