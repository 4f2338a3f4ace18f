#include "daemon/tasks/procfs_reader.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "daemon/code/work_queue.h"
#include "daemon/tasks/cgroup_names.h"

namespace oprof {
namespace {

constexpr Nanoseconds kSlowRead = 5 * kMillisecond;  // Other reads then get a thread of their own.

class ProcfsReader final : public ProcessReader {
 public:
  explicit ProcfsReader(Procfs procfs) : procfs_(std::move(procfs)) {}

  void ask(ProcQuestion question) override {
    const std::uint64_t key = question.subject;
    queue_.post({.key = key, .run = [this, question = std::move(question)] { read(question); }});
  }
  std::vector<ProcAnswer> take_answers(Nanoseconds patience) override;
  Nanoseconds cpu_time(std::uint32_t pid) override { return process_cpu_time(pid); }
  bool stop() { return queue_.stop(8 * kSlowRead); }

 private:
  void read(const ProcQuestion& question);
  void read_status(std::uint32_t pid, ProcAnswer& answer) const;

  const Procfs procfs_;
  const CgroupNames cgroups_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::vector<ProcAnswer> answers_;
  WorkQueue queue_{{kSlowRead, kSlowRead, kMinute}};
};

std::vector<ProcAnswer> ProcfsReader::take_answers(Nanoseconds patience) {
  for (;; patience -= kSlowRead) {
    queue_.supervise();
    std::unique_lock lock(mutex_);
    if (!answers_.empty() || patience <= 0) return std::exchange(answers_, {});
    answered_.wait_for(lock, std::chrono::nanoseconds(kSlowRead));
  }
}

void ProcfsReader::read_status(std::uint32_t pid, ProcAnswer& answer) const {
  answer.status = procfs_.status(pid);
  if (!answer.status) return;
  answer.start =
      round_down(wall_now() - time_since_boot(), kStartTimeStep) + answer.status->start_since_boot;
  if (!answer.status->zombie) answer.threads.emplace_back(pid, answer.status->comm);
  if (answer.status->threads <= 1) return;
  for (const std::uint32_t tid : procfs_.threads(pid)) {
    if (tid != pid) answer.threads.emplace_back(tid, procfs_.comm(pid, tid));
  }
}

void ProcfsReader::read(const ProcQuestion& question) {
  const auto pid = static_cast<std::uint32_t>(question.subject);
  ProcAnswer answer{.question = question};
  std::optional<ProcQuestion> next;
  switch (question.topic) {
    case ProcTopic::kCensus:
      answer.processes = procfs_.processes(question.target);
      break;
    case ProcTopic::kStatus:
      read_status(pid, answer);
      next = {ProcTopic::kMaps, pid, 0, question.time};
      if (!answer.threads.empty() && !answer.status->kernel_thread) {
        next->tid = answer.threads.front().first;
      }
      break;
    case ProcTopic::kMaps:
    case ProcTopic::kNewMaps:
      if (question.tid == 0) break;
      answer.text = procfs_.maps(pid, question.tid);
      answer.program = procfs_.program(pid, question.tid);
      break;
    case ProcTopic::kCommandLine:
      answer.text = procfs_.command_line(pid, question.tid);
      break;
    case ProcTopic::kCgroup:
      answer.text = procfs_.cgroup(pid, question.tid);
      // A process that is ending shows as being in the root of every version 1 hierarchy.
      answer.is_doubtful = answer.text == "/" && !procfs_.has_memory(pid, question.tid);
      break;
    case ProcTopic::kCgroupName:
      answer.text = cgroups_.path_of(question.subject);
      answer.is_doubtful = answer.text == "/" && cgroups_.is_hybrid();
      break;
  }
  answer.read_at = monotonic_now();
  {
    const std::lock_guard lock(mutex_);
    answers_.push_back(std::move(answer));
  }
  answered_.notify_one();
  if (next) read(*next);
}

}  // namespace

std::shared_ptr<ProcessReader> open_process_reader(Procfs procfs) {
  // A thread that is stuck may yet come back and use it.
  return {new ProcfsReader(std::move(procfs)), [](ProcfsReader* reader) {
            if (reader->stop()) delete reader;
          }};
}

}  // namespace oprof
