#pragma once

#include <optional>
#include <string>

#include "daemon/settings/settings.h"
#include "libop/ipc/protocol.h"
#include "libop/ipc/session_lock.h"
#include "libop/ipc/status_page.h"

namespace oprof {

// One opcontrol's turn with a session directory. At any time, either a daemon runs there, or we
// hold the lock ourselves and may touch the samples. A directory that does not exist has neither.
class DaemonHandle {
 public:
  // Waits for other opcontrols, and for a daemon that is just starting or ending.
  explicit DaemonHandle(std::string directory);

  [[nodiscard]] bool running() const { return status_.has_value(); }
  // As of when it was found or launched.
  [[nodiscard]] const std::optional<DaemonStatus>& status() const { return status_; }
  [[nodiscard]] bool responds() const;

  // False if there was nothing to do.
  bool ask(Verb verb, const std::string& argument = "");
  // The daemon starts paused, with the stored settings.
  void launch(bool verbose);
  void shut_down();

 private:
  void find_daemon_or_lock();

  std::string directory_;
  std::optional<SessionLock> turn_;
  std::optional<SessionLock> lock_;
  std::optional<DaemonStatus> status_;
};

// The oprofiled beside this program, else in $PATH. Throws if there is none.
std::string daemon_program();

Settings live_settings(const DaemonStatus& status, const std::string& directory);

}  // namespace oprof
