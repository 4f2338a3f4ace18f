// A tool that runs a command and counts exactly, in place of sampling: Valgrind's, or gcov.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/model/slice.h"

namespace oprof {

class LogFile;
class Results;

// Two empty directories, for one run. A file that appears in `incoming` is moved to `kept` at once,
// with a number before its name, as a process that calls exec would write over its own.
struct EngineFiles {
  std::string incoming;
  std::string kept;
};

class Engine {
 public:
  struct Launch {
    std::vector<std::string> words;
    std::vector<std::string> environment;  // NAME=VALUE, beside ours.
  };
  struct Verdict {
    std::string summary;
    bool found_errors = false;
  };

  virtual ~Engine() = default;

  [[nodiscard]] virtual Launch launch(const std::vector<std::string>& command,
                                      const EngineFiles& files) const = 0;
  // Throws if the run left no results.
  virtual Verdict read(const EngineFiles& files, const Process& run, Results& results,
                       LogFile& log) const = 0;
};

// Each throws if its option's value is bad, or its tool is not installed.
std::unique_ptr<Engine> make_simulator(const std::string& caches,
                                       std::optional<std::uint32_t> stack_depth, bool by_thread);
std::unique_ptr<Engine> make_checker(const std::string& kind,
                                     std::optional<std::uint32_t> stack_depth);
std::unique_ptr<Engine> make_gcov();

}  // namespace oprof
