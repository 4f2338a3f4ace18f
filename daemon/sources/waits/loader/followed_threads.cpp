#include "daemon/sources/waits/loader/followed_threads.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "libop/base/files.h"
#include "libop/base/unique_fd.h"

namespace oprof {

FollowedThreads::FollowedThreads(BpfObject& object, const SourceConfig& config)
    : object_(object), target_(config.target) {
  if (target_.kind != Target::Kind::kSystem) processes_ = config.list_processes();
  const auto online = static_cast<std::uint32_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  object_.resize_map("roots", processes_.size() + 1);
  object_.resize_map("threads", std::clamp(online * 4096, 32768U, 262144U));
}

bpf::wait_control& FollowedThreads::follow() {
  control_ = object_.map_memory<bpf::wait_control>("controls", 1).data();
  control_->whole_system = target_.kind == Target::Kind::kSystem;
  control_->from_exec = target_.kind == Target::Kind::kCommand;
  for (const pid_t pid : processes_) {
    bpf_map_update_elem(object_.map_fd("roots"), &pid, &pid, BPF_ANY);
  }
  iterator_ = object_.attach("pass");
  // The first pass learns who we are, which the hook on fork needs. The second finds the threads
  // that started in between.
  run_pass(bpf::kAdoptPass, 0);
  following_ = object_.attach_all("always_");
  run_pass(bpf::kAdoptPass, 0);
  return *control_;
}

void FollowedThreads::run_pass(bpf::wait_pass pass, Nanoseconds now,
                               const std::function<void()>& read_ring) {
  constexpr int kTries = 6;
  constexpr useconds_t kLongestPause = 600;
  control_->pass = pass;
  control_->previous_pass_time = control_->pass_time;
  control_->pass_time = now;
  for (int tried = 1;; ++tried) {
    control_->may_put_off = tried < kTries;
    control_->only_put_off = tried > 1;
    visit_threads(read_ring);
    if (take_shared(control_->has_put_off) == 0) return;
    // The thread that is changing mappings may be one that we have just preempted. A fixed pause
    // can keep step with its loop.
    usleep(random_word() % kLongestPause);
  }
}

void FollowedThreads::visit_threads(const std::function<void()>& read_ring) {
  // Sixteen of the largest records are an eighth of the smallest ring.
  constexpr std::size_t kRecordsPerRead = 16;
  const UniqueFd output(bpf_iter_create(bpf_link__fd(iterator_.get())));
  if (!output) throw object_.failure("list the threads", errno);
  char marks[kRecordsPerRead];
  while (const ssize_t count = read(output.get(), marks, sizeof marks)) {
    if (count > 0) {
      if (read_ring) read_ring();
    } else if (errno != EAGAIN && errno != EINTR) {
      throw object_.failure("list the threads", errno);
    }
  }
}

void choose_resume_hook(BpfObject& object, bool wanted) {
  if (!wanted) object.leave_out("maybe_resume");
  if (!wanted || object.will_load("maybe_resume")) object.leave_out("resume_probe");
}

bool attach_resume_hook(const BpfObject& object, std::vector<BpfLink>& links) {
  if (!object.will_load("resume_probe")) return object.will_load("maybe_resume");
  for (const char* function : {"finish_task_switch.isra.0", "finish_task_switch"}) {
    if (BpfLink link = object.attach_kprobe("resume_probe", function)) {
      links.push_back(std::move(link));
      return true;
    }
  }
  return false;
}

}  // namespace oprof
