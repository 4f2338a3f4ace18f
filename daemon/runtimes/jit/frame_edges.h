#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "libop/base/time.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Whether the sampled instructions of one process's generated code lie in their function's frame.
// The code is in no file, so it is read from the process. Safe on any thread.
class FrameEdges {
 public:
  // Nothing if read_asked() must come first.
  std::optional<Rule> ask(std::uint64_t address, Nanoseconds time, const Architecture& cpu);
  // For a process that is gone: the last answer, however old.
  Rule last_known(std::uint64_t address);
  // Can hang. Code that could never be read is taken to be in its frame.
  void read_asked(std::uint32_t pid);

 private:
  struct Answer {
    Rule rule;
    Nanoseconds read_at = 0;
    bool asked = false;
  };
  struct Question {
    std::uint64_t address = 0;
    const Architecture* cpu = nullptr;
  };

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Answer> answers_;
  std::vector<Question> questions_;
};

}  // namespace oprof
