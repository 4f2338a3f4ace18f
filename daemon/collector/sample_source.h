// Events that do not come through perf rings, such as the waits that BPF programs measure.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/model/slice.h"

namespace oprof {

// Everything is borrowed for the call only.
struct InjectedSample {
  std::uint32_t event = 0;  // A position in SourceConfig::events.
  // CLOCK_MONOTONIC. It chooses the tick, and the mappings and name that the thread had.
  Nanoseconds time = 0;
  std::uint32_t pid = 0;  // In the collector's pid namespace.
  std::uint32_t tid = 0;
  std::uint32_t cpu = kAnyCpu;

  std::uint64_t samples = 1;
  std::uint64_t weight = 0;
  std::uint64_t longest = 0;
  // The weight is spread evenly over the ticks from `time - span` to `time`.
  Nanoseconds span = 0;
  std::string_view subject;  // These three make the Label.
  std::string_view peer;
  bool failed = false;

  // With neither kernel frames nor registers, the leaf is `user_ip`. Without that too it is a
  // total, stored at kUnmappedLocation.
  std::uint64_t user_ip = 0;
  std::span<const std::uint64_t> kernel_frames;  // Innermost first.
  // Innermost first, from `user_ip` on, in place of registers and a stack.
  std::span<const std::uint64_t> user_frames;
  // One value for each bit of user_register_mask(), lowest bit first, as perf gives them.
  std::span<const std::uint64_t> user_registers;
  bool user_is_32_bit = false;
  Bytes user_stack;  // From the stack pointer up.
};

class SampleSink {
 public:
  virtual ~SampleSink() = default;
  virtual void add(const InjectedSample& sample) = 0;
  virtual void lose(Loss loss) = 0;
  virtual void notice(const std::string& sentence) = 0;
  // The name that a thread has or lately had, as for a waker. Empty if it is not known.
  virtual std::string comm_of(std::uint32_t tid) = 0;
};

struct SourceConfig {
  std::vector<Event> events;  // Those that measure waiting, with their stack_depth.
  // Empty for the whole system. Else the target's processes as of now, whose later descendants
  // the source follows by itself. The collector drops what lies outside the target anyway.
  std::vector<pid_t> processes;
  bool from_exec = false;  // The one process is a command, to be measured from its exec on.
};

// Opened paused. All calls come from one thread.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  virtual void set_enabled(bool enabled) = 0;
  // Descriptors that become readable when a drain is urgent.
  [[nodiscard]] virtual std::vector<int> poll_descriptors() const = 0;
  // Called every round, 10 to 100 times a second. `settle` is set before each commit: totals and
  // unfinished waits must then be given up to `now`. A sample is best given within a round of
  // its time; a thread that has ended is still known until the commit after next.
  virtual void drain(Nanoseconds now, bool settle, SampleSink& sink) = 0;
};

}  // namespace oprof
