// Becoming a daemon, and telling whoever started it when it is ready.
#pragma once

#include <optional>

#include "libop/base/unique_fd.h"

namespace oprof {

class Launch {
 public:
  // Forks. The parent gets its exit status, once the child is ready or has failed. The child gets
  // nothing and carries on, keeping stderr until it is ready, so that its errors reach the user.
  std::optional<int> detach();

  // To the waiting parent, and to the service manager that $NOTIFY_SOCKET names.
  void announce_ready();
  static void announce_stopping();

 private:
  UniqueFd to_parent_;
};

}  // namespace oprof
