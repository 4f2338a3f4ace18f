#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "daemon/recorder/batch.h"

namespace oprof {

struct Target {
  enum class Kind : std::uint8_t {
    kSystem,
    kProcess,  // A running process, with its descendants.
    kCommand,  // A child that waits to exec until start() has returned, with its descendants.
  };
  Kind kind = Kind::kSystem;
  pid_t pid = 0;
};

struct SourceConfig {
  std::vector<Event> events;           // With their stack_depth.
  std::vector<std::uint32_t> numbers;  // Theirs, for Sample::event.
  // Empty for the whole system. Else the target's processes as of now, whose later descendants
  // the source follows by itself. The recorder drops what lies outside the target anyway.
  std::vector<pid_t> processes;
  bool from_exec = false;  // The one process is a command, to be measured from its exec on.
};

// Events that do not come through perf rings. Opened paused. All calls come from one thread.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  virtual void set_enabled(bool enabled) = 0;
  // Descriptors that become readable when a drain is urgent.
  [[nodiscard]] virtual std::vector<int> poll_descriptors() const = 0;
  // Called 7 to 100 times a second. `settle` is set before each commit: all that the source holds
  // back must then be given, up to the horizon. A thread that has ended is still known until the
  // commit after next.
  virtual void drain(Batch& batch, bool settle) = 0;
};

}  // namespace oprof
