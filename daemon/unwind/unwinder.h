#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/code/frames.h"
#include "daemon/images/registry.h"
#include "libop/base/byte_reader.h"

namespace oprof {

// For perf_event_attr.sample_regs_user on this machine. 0 where we cannot unwind: then ask the
// kernel for its own user call chain.
std::uint64_t user_register_mask();

// The parts of a PERF_RECORD_SAMPLE that say where it was.
struct RawSample {
  Nanoseconds time = 0;
  std::uint32_t pid = 0;
  std::uint64_t ip = 0;
  bool in_kernel = false;
  bool kernel_thread = false;     // Or idle: it has no user half to miss.
  std::uint32_t stack_depth = 0;  // The most frames to keep; 0 for the leaf alone.
  // With its PERF_CONTEXT_ markers. The user part is used only if there are no registers.
  std::span<const std::uint64_t> callchain;
  std::uint64_t register_abi = 0;  // PERF_SAMPLE_REGS_ABI_*
  std::uint64_t register_mask = 0;
  std::span<const std::uint64_t> registers;
  Bytes stack;  // The valid part of the copy: dyn_size bytes.
};

// A sample, and what is found of it. Reuse these, to spare the allocation of their frames.
struct Unwinding {
  const RawSample* sample = nullptr;
  const AddressSpace* space = nullptr;
  Frames frames;
  // False if an image is still being read: keep the sample and a copy of the address space, and
  // try again after the registry's ready_fd(). To bound the memory of waiting samples, drop their
  // `stack` bytes: they keep their names and end as kCopyEnded.
  bool ready = false;
};

// Finds samples' frames. Make one per thread: they share images and have their own caches.
class Unwinder {
 public:
  explicit Unwinder(ImageRegistry& registry);
  Unwinder(Unwinder&&) noexcept;
  Unwinder& operator=(Unwinder&&) noexcept;
  ~Unwinder();

  // Never blocks. Unless they `may_wait`, all are ready, and what is still being read counts as
  // unread. Some dozens at once take a third of the time that they would take one by one.
  void unwind(std::span<Unwinding> batch, bool may_wait = true);

 private:
  class Lockstep;
  std::unique_ptr<Lockstep> lockstep_;
};

}  // namespace oprof
