#pragma once

#include <cstdint>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

struct ThreadAccount {
  std::uint32_t tid = 0;
  Nanoseconds cpu_time = 0;
  Nanoseconds doubt = 0;  // The most by which that may fall short.
  bool corrects = false;  // It is to be added to one made at its exit.
  int wait_status = -1;   // What the thread exited with, as wait(2) would say; -1 if unknown.
};

// The CPU time of every thread that ends, and how it ended.
class ExitAccounting {
 public:
  virtual ~ExitAccounting() = default;

  // Appends what has arrived. A thread's account may come before or after its exit record.
  virtual void read(std::vector<ThreadAccount>& accounts) = 0;
};

}  // namespace oprof
