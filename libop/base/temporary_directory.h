#pragma once

#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// A new private directory. It is removed, with all in it, when this goes out of scope, and also
// when a signal ends the process, even SIGKILL.
class TemporaryDirectory {
 public:
  // Inside `parent`; by default in $TMPDIR, or /tmp.
  explicit TemporaryDirectory(const std::string& parent = {});
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::string& path() const { return path_; }
  // For a child that writes there. After a signal, the removal waits until its copy is closed too.
  [[nodiscard]] int lifeline() const { return lifeline_.get(); }

 private:
  std::string path_;
  pid_t sweeper_ = -1;
  UniqueFd lifeline_;
};

}  // namespace oprof
