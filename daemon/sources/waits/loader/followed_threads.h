#pragma once

#include <functional>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "daemon/sources/source.h"
#include "daemon/sources/waits/records.h"

namespace oprof {

// The daemon's side of bpf/threads.h: keeps an object's table of the target's threads. The object
// has an iterator called "pass", and its always_* programs are attached for as long as this lasts.
class FollowedThreads {
 public:
  // Before the object is loaded.
  FollowedThreads(BpfObject& object, const SourceConfig& config);

  // Once it is.
  bpf::wait_control& follow();
  // Runs the iterator over all threads. The ring is emptied whenever it has been given some. A
  // sweep comes back for the threads whose stacks could not be read just then.
  void run_pass(bpf::wait_pass pass, Nanoseconds now, const std::function<void()>& read_ring = {});
  [[nodiscard]] const bpf_link* iterator() const { return iterator_.get(); }

 private:
  void visit_threads(const std::function<void()>& read_ring);

  BpfObject& object_;
  Target target_;
  std::vector<pid_t> processes_;
  bpf::wait_control* control_ = nullptr;
  BpfLink iterator_;
  std::vector<BpfLink> following_;
};

// A thread's stack can be copied only just after the switch to it: by the program maybe_resume, or
// on older kernels by resume_probe. Before the object is loaded:
void choose_resume_hook(BpfObject& object, bool wanted);
// Adds resume_probe to `links` if it is needed, and says whether either hook will run.
bool attach_resume_hook(const BpfObject& object, std::vector<BpfLink>& links);

// Empties a counter that BPF programs add to.
inline std::uint64_t take_shared(__u64& counter) {
  return __atomic_exchange_n(&counter, 0, __ATOMIC_SEQ_CST);
}

}  // namespace oprof
