#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "libop/base/temporary_directory.h"

namespace oprof::top {

// An oprofiled on a temporary directory. Both go when this process does, however it ends.
// Make it on the main thread: the kernel ends the daemon with the thread that started it.
class PrivateDaemon {
 public:
  // Returns once it is sampling. Throws with the daemon's own words if it cannot.
  explicit PrivateDaemon(const std::vector<std::string>& events);
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;
  ~PrivateDaemon();

  [[nodiscard]] std::string session_directory() const { return directory_.path() + "/session"; }

 private:
  TemporaryDirectory directory_;
  pid_t pid_ = -1;
};

}  // namespace oprof::top
