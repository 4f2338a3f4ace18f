#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "daemon/bpf/programs.h"
#include "libop/base/time.h"

namespace oprof {

// Where a thread was in its program when it began to exit.
struct ExitStack {
  std::vector<std::uint64_t> registers;  // As in a perf sample.
  bool is_32_bit = false;
  std::vector<std::byte> stack;  // From the stack pointer up.
};

// Freeing a program's memory can take seconds, and by then the kernel has no user stack to give
// with a sample. So a BPF program saves each thread's as it begins to exit, in a log. We read only
// those of the threads that were sampled.
class ExitStacks {
 public:
  struct Wanted {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    // Ids are used again. These are by the records' clock.
    Nanoseconds after = 0;
    Nanoseconds before = 0;
  };

  // Null before Linux 6.16, without privilege, or in a pid namespace.
  static std::unique_ptr<ExitStacks> watch(std::size_t cpus);
  explicit ExitStacks(std::uint32_t logs);

  // Readable once the exits since begin_pass() are about to be overwritten.
  [[nodiscard]] int doorbell_fd() const { return object_.ring_fd(); }
  void begin_pass();

  // Null unless the thread began to exit between those times, and later exits have left its record.
  [[nodiscard]] std::shared_ptr<const ExitStack> find(const Wanted& wanted,
                                                      std::uint64_t register_mask) const;

 private:
  BpfObject object_;
  std::span<bpf::exit_log> logs_;
  BpfLink link_;
};

}  // namespace oprof
