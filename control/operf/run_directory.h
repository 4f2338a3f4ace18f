#pragma once

#include <string>

#include "libop/base/time.h"
#include "libop/ipc/session_lock.h"
#include "libop/session/directory.h"

namespace oprof {

// The session directory of one operf run: locked, with `current` made `previous`. Until keep(),
// it can all be taken back, so that a run which never starts costs no profile.
class RunDirectory {
 public:
  // A `restricted` profile is only for us and the group oprofile to read.
  RunDirectory(const std::string& directory, bool append, bool restricted);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  [[nodiscard]] const SessionPaths& paths() const { return paths_; }
  void keep() { kept_ = true; }
  // Frees the space of the profile that was `previous`. Call it once the collector has finished.
  void tidy_up() const;

 private:
  void create_profile(bool restricted) const;
  void take_back() const noexcept;

  SessionPaths paths_;
  SessionLock lock_;
  WallTime started_ = wall_now();
  bool created_ = false;
  bool rotated_ = false;
  bool kept_ = false;
};

}  // namespace oprof
