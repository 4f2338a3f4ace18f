// Waits for whatever ends a count: a signal, the command, the last target, or the time.
#pragma once

#include <vector>

#include "control/command/held_command.h"
#include "control/ocount/meter.h"
#include "control/ocount/request.h"
#include "libop/base/signal_queue.h"
#include "libop/base/time.h"

namespace oprof {

// The threads to open counters in, for a request that names processes or threads.
// Throws Error if one of them does not exist.
std::vector<int> threads_to_count(const CountRequest& request);

class Watch {
 public:
  // From here on, SIGINT and SIGTERM end the count and not the process.
  explicit Watch(const CountRequest& request);

  // Keeps the meter drained until the deadline, and says whether the count goes on.
  // While there is a command, a signal is its to act on.
  bool wait_until(Nanoseconds deadline, Meter& meter, HeldCommand* command);
  [[nodiscard]] bool interrupted() const { return interrupted_; }

 private:
  void read_signals(HeldCommand* command);
  [[nodiscard]] bool targets_live() const;

  const CountRequest& request_;
  SignalQueue signals_;
  bool interrupted_ = false;
};

}  // namespace oprof
