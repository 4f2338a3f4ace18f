#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

// Turns signals into something to poll for. They stay blocked for the rest of the process's
// life, so that a second one cannot cut the last commit short. Make it before any thread.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);

  [[nodiscard]] int fd() const { return fd_.get(); }
  // Nothing if none is waiting.
  std::optional<signalfd_siginfo> next();

 private:
  UniqueFd fd_;
};

}  // namespace oprof
