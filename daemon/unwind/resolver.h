#pragma once

#include <cstdint>
#include <memory>
#include <span>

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

// Finds a sample's frames. Make one per thread: they share images and have their own caches.
class Resolver {
 public:
  explicit Resolver(ImageRegistry& registry);
  Resolver(Resolver&&) noexcept;
  Resolver& operator=(Resolver&&) noexcept;
  ~Resolver();

  // False if an image is still being read: keep the sample and a copy of the address space, and
  // try again after the registry's ready_fd(). It never blocks. To bound the memory of waiting
  // samples, drop their `stack` bytes: they keep their names and end as kCopyEnded.
  [[nodiscard]] bool resolve(const RawSample& sample, const AddressSpace& space, Frames& frames);
  // As resolve(), but what is still being read counts as unread.
  void resolve_now(const RawSample& sample, const AddressSpace& space, Frames& frames);

 private:
  class Walk;
  std::unique_ptr<Walk> walk_;
};

}  // namespace oprof
