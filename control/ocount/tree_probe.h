// Counts a uprobe or kprobe in some threads and in all that they start.
//
// The kernel cannot let children inherit such an event (see Encoding::can_be_inherited). So it is
// sampled on every CPU, and each hit is kept or dropped by following the forks.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "daemon/rings/ring.h"
#include "events/resolve.h"
#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

class TreeProbe {
 public:
  // With `from_exec`, a thread counts only once it has called exec.
  TreeProbe(const ResolvedEvent& event, const std::vector<int>& threads, bool from_exec);

  void start();
  void stop();
  // Call drain() when one of these is readable, and before hits().
  [[nodiscard]] std::vector<int> descriptors() const;
  void drain();

  // By the thread given at first, its descendants' included.
  [[nodiscard]] const std::map<int, std::uint64_t>& hits() const { return hits_; }
  // Once stopped: hits that did not fit in a ring, and so may have been anybody's.
  [[nodiscard]] std::uint64_t lost() const;

 private:
  enum class Kind : std::uint8_t { kHit, kFork, kExec };
  struct Happening {
    Nanoseconds time = 0;
    std::uint32_t thread = 0;
    std::uint32_t parent = 0;
    Kind kind = Kind::kHit;
  };

  void decode(Bytes record);
  void apply(const Happening& happening);

  perf_event_attr attr_;
  std::deque<Ring> rings_;
  std::vector<UniqueFd> probes_;
  std::vector<Happening> pending_;
  std::unordered_map<std::uint32_t, int> ancestor_of_;
  std::map<int, std::uint64_t> hits_;
  std::uint64_t seen_ = 0;
};

}  // namespace oprof
