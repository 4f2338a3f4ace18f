// Runs commands as a user would type them. Our own programs are first in $PATH.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "libop/base/unique_fd.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {

struct Outcome {
  int status = 0;  // 128 + N if signal N ended it.
  std::string out;
  std::string err;
};

// A bash command in the background. Its process group is killed when this goes out of scope.
// Start the command with "exec" for pid() to be the program's own.
class Background {
 public:
  explicit Background(const std::string& command, const std::string& directory = ".");
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string out() const;  // So far.
  [[nodiscard]] std::string err() const;
  Outcome wait();

 private:
  UniqueFd out_;
  UniqueFd err_;
  pid_t pid_ = 0;
  bool ended_ = false;
};

Outcome run(const std::string& command, const std::string& directory = ".");
// Its stdout. Throws, with the command and its stderr, unless it exits with 0.
std::string output_of(const std::string& command, const std::string& directory = ".");
std::string quote(const std::string& word);
// `command`, to be run as the user nobody.
std::string as_nobody(const std::string& command);

// Polls until the condition holds; false if it still does not after that long.
bool eventually(const std::function<bool()>& condition, int seconds = 60);

// Compiles tests/workloads/SOURCE into `directory`, and gives the program's path.
std::string build_workload(const TempDir& directory, const std::string& source,
                           const std::string& flags = "-O2 -g -fomit-frame-pointer");

}  // namespace oprof::test
