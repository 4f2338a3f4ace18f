// Keeps the collector out of tracepoints and probes, so that handling samples causes no more.
//
// The kernel's filter knows a thread by its name, or by an id that a pid namespace hides from us,
// and cannot be changed when threads come. So the collector's threads and its helper take a name
// that holds a slash, as no program's can, and our pid, as no other collector's does.
#pragma once

#include <array>

#include "libop/model/catalog.h"

namespace oprof {

// While it lives, the calling thread has that name, which the threads that it starts keep.
class CollectorThreadName {
 public:
  CollectorThreadName();
  CollectorThreadName(const CollectorThreadName&) = delete;
  CollectorThreadName& operator=(const CollectorThreadName&) = delete;
  ~CollectorThreadName();

 private:
  std::array<char, 16> before_{};
};

// False for an interrupt, which is not the doing of the thread that it lands in.
bool ignores_own_hits(const Event& event);
// Has the kernel drop the event's hits in threads of that name.
void filter_own_hits(int event_fd);

}  // namespace oprof
