// Sessions for tests to fill and read, each in a directory of its own.
#pragma once

#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tests/e2e/support/folded.h"
#include "tests/support/shell.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {

// Arguments are shell text. Those that give output throw unless the command succeeds.
class TestSession {
 public:
  [[nodiscard]] const std::string& path() const { return path_; }
  // "NAME --session-dir=PATH ARGUMENTS", for run() and output_of().
  [[nodiscard]] std::string command(const std::string& name, const std::string& arguments) const;

  [[nodiscard]] std::string report(const std::string& arguments = "") const;
  [[nodiscard]] Folded folded(const std::string& arguments = "") const;
  [[nodiscard]] nlohmann::json json(const std::string& arguments = "") const;

 private:
  TempDir home_;
  std::string path_ = home_ / "session";
};

// Recorded by operf: Recorded("-g ./program 0.5"). Throws unless operf exits with 0.
class Recorded : public TestSession {
 public:
  explicit Recorded(const std::string& operf_arguments, const std::string& directory = ".");

  Outcome operf;
};

// A daemon that is ended, whatever the test did to it. It needs root.
class TestDaemon : public TestSession {
 public:
  // Runs opcontrol with these arguments, unless they are empty. Throws if that fails.
  explicit TestDaemon(const std::string& arguments = "--start");
  ~TestDaemon();

  // Its stdout. Throws if it fails.
  std::string control(const std::string& arguments) const;
  [[nodiscard]] Outcome try_control(const std::string& arguments) const;
  [[nodiscard]] nlohmann::json status() const;
  [[nodiscard]] pid_t pid() const;  // 0 without a daemon.
};

// False for a zombie too.
bool is_alive(pid_t pid);

}  // namespace oprof::test
