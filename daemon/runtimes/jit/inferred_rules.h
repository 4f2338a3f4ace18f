#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "libop/base/time.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/code_block.h"
#include "libop/cfi/return_path.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Unwind rules for one process's generated code, from its instructions. The code is in no file, so
// it is read from the process. Safe on any thread.
//
// Where a function keeps no frame pointer, the register is some caller's, and following it would
// skip frames. So it is followed unasked only while all code that has been checked keeps one.
class InferredRules {
 public:
  [[nodiscard]] bool keeps_frame_pointers() const { return saw_frames_ && !saw_frameless_; }
  [[nodiscard]] bool needs_each_call() const { return has_read_code_ && !keeps_frame_pointers(); }
  void saw_frame_pointers() { saw_frames_ = true; }
  void distrust_frame_pointers() { saw_frameless_ = true; }
  // Whether the frame of a call is known at once to be found by its frame pointer.
  [[nodiscard]] bool is_chained(std::uint64_t address) const {
    return keeps_frame_pointers() && is_checked({address, true});
  }

  // Nothing if read_asked() must come first.
  std::optional<Rule> ask(std::uint64_t address, bool at_call, Nanoseconds time,
                          const Architecture& cpu);
  // For a process that is gone: the last answer, however old.
  Rule last_known(std::uint64_t address, bool at_call);
  // Or from the copy of its function that a jitdump has.
  Rule from_copy(const CodeBlock& function, std::uint64_t address, bool at_call,
                 const Architecture& cpu);
  // Can hang. Code that could never be read is taken to be like the rest.
  void read_asked(std::uint32_t pid);

 private:
  struct Question {
    std::uint64_t address = 0;
    bool at_call = false;
    const Architecture* cpu = nullptr;

    [[nodiscard]] std::uint64_t key() const { return address << 1 | (at_call ? 1 : 0); }
  };
  struct Answer {
    Rule rule;
    Nanoseconds read_at = 0;
    std::size_t searched = 0;  // A hash of the code for which the rule was searched, or 0.
    bool asked = false;
  };

  static std::size_t bit_of(const Question& question);
  [[nodiscard]] bool is_checked(const Question& question) const;
  void check(const Question& question, const CodeReader& code);
  Rule read(const Question& question, const CodeReader& code, Nanoseconds now);
  [[nodiscard]] Answer answer(const Question& question, const CodeReader& code,
                              const Answer& before) const;
  void forget_old(Nanoseconds now);  // With the lock held.
  [[nodiscard]] Rule unless_frameless(const Rule& rule) const;
  [[nodiscard]] Rule unread_rule() const;

  std::atomic<bool> saw_frames_ = false;
  std::atomic<bool> saw_frameless_ = false;
  std::atomic<bool> has_read_code_ = false;
  // By a hash of the address. As it fills fewer are checked, which bounds the work.
  std::array<std::atomic<std::uint64_t>, 256> checked_{};
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Answer> answers_;
  std::vector<Question> questions_;
  Nanoseconds forgot_at_ = 0;
};

}  // namespace oprof
