#pragma once

#include <cstdint>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

struct ThreadAccount {
  enum class Kind : std::uint8_t {
    kAtExit,
    kFinal,       // The thread will never run again.
    kCorrection,  // To be added to one made at its exit.
  };

  std::uint32_t tid = 0;
  Nanoseconds cpu_time = 0;
  Nanoseconds doubt = 0;  // The most by which that may fall short.
  Kind kind = Kind::kAtExit;
};

// The CPU time of every thread that ends.
class ExitAccounting {
 public:
  ExitAccounting() = default;
  ExitAccounting(const ExitAccounting&) = delete;
  ExitAccounting& operator=(const ExitAccounting&) = delete;
  virtual ~ExitAccounting() = default;

  // Appends what has arrived. A thread's account may come before or after its exit record.
  virtual void read(std::vector<ThreadAccount>& accounts) = 0;
  [[nodiscard]] virtual bool makes_corrections() const { return false; }
};

}  // namespace oprof
