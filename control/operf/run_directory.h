#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libop/ipc/session_lock.h"
#include "libop/session/directory.h"

namespace oprof {

// The session directory of one operf run: locked, with `current` made `previous`. Until keep(),
// that can be taken back, so that a run which records nothing costs no profile. Only operf's own
// runs are ever erased: any other profile that is in the way gets a name with the date.
class RunDirectory {
 public:
  // Only we and `readers` may read the profile.
  RunDirectory(const std::string& directory, bool append, std::optional<gid_t> readers);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  [[nodiscard]] const SessionPaths& paths() const { return paths_; }
  // Gives its id, which is noted as that of one of operf's runs.
  [[nodiscard]] std::string add_recording() const;
  // Whether keeping this run would bring an earlier profile nearer to being erased.
  [[nodiscard]] bool displaces_profile() const { return displaces_; }
  [[nodiscard]] bool has_samples() const;

  // Erases the profile that was `previous`. Call it once the collector has finished.
  void keep();

 private:
  void rotate();
  void settle_displaced_profile() const;
  void take_back() const noexcept;

  SessionPaths paths_;
  SessionLock lock_;
  std::string last_run_;  // The name that `current` got; empty if it did not move.
  bool append_;
  bool displaces_ = false;
  bool kept_ = false;
};

}  // namespace oprof
