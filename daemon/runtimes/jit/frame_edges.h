#pragma once

#include <atomic>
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
// Where a runtime keeps no frame pointers, the register is some caller's, and following it would
// skip frames. So it is followed only once the code has shown one. The code is in no file, so it is
// read from the process. Safe on any thread.
class FrameEdges {
 public:
  [[nodiscard]] bool keeps_frame_pointers() const { return keeps_frame_pointers_; }
  void saw_frame_pointers() { keeps_frame_pointers_ = true; }

  // Nothing if read_asked() must come first.
  std::optional<Rule> ask(std::uint64_t address, bool at_call, Nanoseconds time,
                          const Architecture& cpu);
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

  [[nodiscard]] Rule unless_frameless(const Rule& rule) const;

  std::atomic<bool> keeps_frame_pointers_ = false;
  std::atomic<bool> has_read_code_ = false;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Answer> answers_;
  std::vector<Question> questions_;
};

}  // namespace oprof
