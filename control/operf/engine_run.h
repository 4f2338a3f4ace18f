// operf --simulate, --coverage and --check.
#pragma once

#include <optional>
#include <string>

#include "control/operf/recording_run.h"
#include "libop/base/command_line.h"

namespace oprof {

// A checker found errors, and the command itself exited with 0.
inline constexpr int kExitFoundErrors = 3;

// It must outlive the parsing of the command line.
class EngineOptions {
 public:
  explicit EngineOptions(CommandLine& line);

  [[nodiscard]] bool is_chosen() const { return !option_.empty(); }
  // Of opreport, for what it records.
  [[nodiscard]] const char* view() const;
  // Gives operf's exit status. `sampling` says whether an option asked for samples too.
  [[nodiscard]] int run(const RunRequest& request, const Settings& settings, bool sampling) const;

 private:
  std::string option_;
  std::string value_;
};

}  // namespace oprof
