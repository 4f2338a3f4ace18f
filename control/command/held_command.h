#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

// A user's command, forked but held before its exec so that events can be attached to it first.
// If it is never released, it ends without having run. It starts with no signal blocked.
// It is reaped only when this is destroyed, so that a collector can see how it ended.
class HeldCommand {
 public:
  // Each of `environment` is NAME=VALUE, and is added to ours or takes the place of that name.
  explicit HeldCommand(const std::vector<std::string>& words,
                       std::vector<std::string> environment = {});
  HeldCommand(const HeldCommand&) = delete;
  HeldCommand& operator=(const HeldCommand&) = delete;
  ~HeldCommand();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Returns once the exec is done. Throws ErrorWithStatus, with the status that a shell would give.
  void release();
  // Its status as a shell gives it, 128 + N for signal N, or nothing while it runs.
  std::optional<int> poll() { return check(/*block=*/false); }
  int wait() { return check(/*block=*/true).value_or(1); }
  // Once it has ended: what it used, with the children that it waited for.
  [[nodiscard]] const rusage& usage() const { return usage_; }
  [[nodiscard]] int fatal_signal() const { return fatal_signal_; }  // 0 if it exited.

 private:
  std::optional<int> check(bool block);

  std::string program_;
  pid_t pid_ = 0;
  UniqueFd channel_;  // A byte sent releases it; an errno comes back if the exec fails.
  std::optional<int> status_;
  int fatal_signal_ = 0;
  rusage usage_{};
};

// Throws what release() would if there is no such program, for a command that another will start.
void require_program(const std::string& name);

}  // namespace oprof
