#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// The right to write a session directory, held by a daemon, operf or opimport. DIR/lock names the
// holder's pid, but the lock itself is the kernel's, so it dies with its holder.
class SessionLock {
 public:
  // Nothing if another holds it. The directory must exist.
  static std::optional<SessionLock> try_take(const std::string& directory,
                                             const char* name = "lock");
  // Throws an Error that names the holder, or says that no database can be written there.
  static SessionLock take(const std::string& directory);

  SessionLock(SessionLock&&) = default;
  SessionLock& operator=(SessionLock&&) = delete;
  ~SessionLock();

  // The last holder died without removing the file.
  [[nodiscard]] bool was_stale() const { return was_stale_; }
  // False once the file, or the directory, has been removed or replaced.
  [[nodiscard]] bool is_in_place() const;

 private:
  SessionLock(std::string path, UniqueFd fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::string path_;
  UniqueFd fd_;
  bool was_stale_ = false;
};

// The pid that DIR/lock names; empty if it names none.
std::string lock_holder(const std::string& directory);
// The error for a directory whose lock another holds.
[[noreturn]] void throw_session_in_use(const std::string& directory);

}  // namespace oprof
