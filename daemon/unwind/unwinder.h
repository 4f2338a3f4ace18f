#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/code/frames.h"
#include "daemon/images/registry.h"

namespace oprof {

// For perf_event_attr.sample_regs_user on this machine. 0 where we cannot unwind: then ask the
// kernel for its own user call chain.
std::uint64_t user_register_mask();

// A sample, and what is found of it. Reuse these, to spare the allocation of their frames.
struct Unwinding {
  const RawSample* sample = nullptr;
  const AddressSpace* space = nullptr;
  Frames frames;
  // False if an image is still being read: keep the sample and a copy of the address space, and
  // try again after the registry's ready_fd(). To bound the memory of waiting samples, drop their
  // `stack` bytes: they keep their names and end as kCopyEnded.
  bool ready = false;
  // It is not ready, but its frames are final, and its stack bytes needless. The next try only
  // names them.
  bool awaits_names = false;
};

// Finds samples' frames, and has the runtimes name theirs. Make one per thread: they share images
// and have their own caches.
class Unwinder {
 public:
  explicit Unwinder(ImageRegistry& registry);
  ~Unwinder();

  // Never blocks. Unless they `may_wait`, all are ready, and what is still being read counts as
  // unread. Some dozens at once take a third of the time that they would take one by one.
  void unwind(std::span<Unwinding> batch, bool may_wait = true);

 private:
  class Lockstep;
  std::unique_ptr<Lockstep> lockstep_;
};

}  // namespace oprof
