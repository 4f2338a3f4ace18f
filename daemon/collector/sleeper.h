#pragma once

#include <vector>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// Waits for descriptors to be readable. Unlike poll(), it does not visit every CPU's rings twice
// for each sleep.
class Sleeper {
 public:
  struct Watch {
    int fd = -1;  // Ignored if negative.
    unsigned reason = 0;

    bool operator==(const Watch&) const = default;
  };

  Sleeper() { renew(); }  // Throws Error.

  // Cheap as far as they start like those of the last call. Throws Error.
  // Says whether any changed: a ring that is added loses a wake-up that it had pending.
  bool watch(const std::vector<Watch>& watched);
  // After descriptors were closed, since new ones may have their numbers.
  void forget() { watched_.clear(); }
  // The reasons of those that are readable, or'ed; 0 after the timeout.
  unsigned sleep(Nanoseconds timeout);

 private:
  void renew();

  UniqueFd epoll_;
  std::vector<Watch> watched_;
};

}  // namespace oprof
