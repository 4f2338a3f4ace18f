// What a blocked thread waits for, as far as its stack tells.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "report/analysis/functions.h"

namespace oprof {

// Of two that a stack suggests, the later one holds.
enum class WaitKind : std::uint8_t {
  kWork,    // A poll, a condition variable or anything unknown: most often, for something to do.
  kInput,   // From a pipe or a socket. It may be a request or a reply.
  kSleep,   // By its own choice: for a time, a signal, a key, a child's end, or a pool's job.
  kOutput,  // For room in a pipe or a socket, or for a connection.
  kDisk,
  kLock,
};

// Whether no idle thread waits so.
constexpr bool is_stall(WaitKind kind) { return kind >= WaitKind::kOutput; }

class WaitKinds {
 public:
  explicit WaitKinds(const Functions& functions)
      : functions_(functions), by_function_(functions.size()) {}

  [[nodiscard]] WaitKind of(const Count& count);

 private:
  struct Hint {
    WaitKind kind = WaitKind::kWork;
    bool is_python_lock = false;
    bool is_condition = false;
    bool is_in_python = false;
    bool locks_and_calls = false;
  };

  Hint hint_of(FunctionId function);

  const Functions& functions_;
  std::vector<std::optional<Hint>> by_function_;
};

}  // namespace oprof
