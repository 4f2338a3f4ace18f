// From records to counts: merge by time, follow tasks, unwind, aggregate.
//
// Only the walk through the records in order of time has to be serial. It leaves each sample as a
// Job with its own view of the process, and the stack still in the ring. Jobs are then unwound,
// on several threads if there are many, and counted in order.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "daemon/collector/sample_source.h"
#include "daemon/pipeline/aggregator.h"
#include "daemon/pipeline/job.h"
#include "daemon/pipeline/throttle_meter.h"
#include "daemon/pipeline/worker_pool.h"
#include "daemon/rings/records.h"
#include "daemon/tasks/exit_stacks.h"
#include "daemon/tasks/task_table.h"

namespace oprof {

struct PipelineConfig {
  ImageSettings images;
  TaskTableConfig tasks;  // Its callbacks are filled in here.
  unsigned workers = 0;
};

// Use from one thread.
class Pipeline : public SampleSink {
 public:
  explicit Pipeline(PipelineConfig config);

  void set_clock_offset(WallTime offset);
  void set_keep_idle(bool keep) { keep_idle_ = keep; }
  // For samples from this machine's `cpus`, as they are taken.
  void watch_exit_stacks(std::size_t cpus) {
    if (!exit_stacks_) exit_stacks_ = ExitStacks::watch(cpus);
  }
  void ignore_exit_stacks() { exit_stacks_.reset(); }

  // Starts a batch, if its sources are drained ahead of consume().
  void advance_to(Nanoseconds horizon) {
    if (horizon > batch_time_.end) batch_time_ = {batch_time_.end, horizon};
  }
  // Sorts `records`, which are all that there is from before `horizon`, and takes them in.
  // Nothing points into them afterwards. The `accounts` only say who has ended.
  void consume(std::vector<RecordRef>& records, Nanoseconds horizon, BatchAccounts accounts = {});

  // Samples wait while their images are being read.
  [[nodiscard]] bool has_waiting(Nanoseconds before) const;
  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] std::size_t waiting_bytes() const { return waiting_bytes_; }
  // Call when the registry's ready_fd() is readable.
  void retry_waiting() { retry(/*patient=*/true); }
  // Later samples wait too, however ready they are. So the earlier can end their slice.
  void hold_back_after(Nanoseconds time) { held_after_ = time; }
  void hold_back_none() { held_after_ = kNever; }
  void give_up_waiting() { retry(/*patient=*/false); }

  // Times that the kernel throttled the event since the last call.
  std::uint64_t take_throttles(std::uint32_t event) { return throttles_.take_throttles(event); }
  [[nodiscard]] std::size_t threads() const { return pool_.threads() + 1; }

  ImageRegistry& images() { return images_; }
  [[nodiscard]] const ImageRegistry& images() const { return images_; }
  TaskTable& tasks() { return tasks_; }
  [[nodiscard]] const TaskTable& tasks() const { return tasks_; }
  Aggregator& counts() { return counts_; }

  void add(const InjectedSample& sample) override;
  // For a loss of which we know only that it came after the last batch.
  void lose(Loss loss) override { counts_.lose(loss, batch_time_); }
  void notice(const std::string& sentence) override { counts_.notice(sentence); }
  std::string comm_of(std::uint32_t tid) override { return tasks_.comm_of(tid); }
  // The event numbers that InjectedSample::event stands for.
  void set_injected_events(std::vector<std::uint32_t> events) {
    injected_events_ = std::move(events);
  }

 private:
  struct Injected {
    Job job;
    std::uint32_t tid = 0;
  };

  TaskTableConfig connect(TaskTableConfig config);
  bool take(const RecordRef& record, Nanoseconds horizon);
  void take_sample(const SampleRecord& sample, const RecordRef& record);
  void supply_exit_stack(Job& job, TrackedThread& thread);
  void take_mmap(const MmapRecord& map, Nanoseconds time);
  void enqueue(Job job, TrackedThread& thread, std::uint64_t cgroup_id);

  void run_jobs(bool patient);
  void unwind(unsigned worker, std::span<const Job> jobs, std::span<Unwinding> unwound,
              bool patient);
  void count_or_hold(std::span<Job> jobs, std::span<const Unwinding> unwound);
  void hold(Job job);
  void retry(bool patient);

  bool pid_zero_is_idle_;  // In a pid namespace, it is also every task outside.
  ImageRegistry images_;
  TaskTable tasks_;
  std::unique_ptr<ExitStacks> exit_stacks_;
  Aggregator counts_{images_};
  std::vector<Unwinder> unwinders_;  // By worker.
  WorkerPool pool_;
  std::size_t waiting_scale_;  // A larger machine has more samples waiting, and more memory.

  std::vector<Job> jobs_;
  std::vector<Unwinding> unwound_;
  std::vector<std::size_t> jobs_in_exec_;  // Taken before the new program was mapped.
  std::vector<Job> waiting_;
  std::size_t waiting_bytes_ = 0;
  static constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::max();
  Nanoseconds held_after_ = kNever;
  std::vector<Injected> injected_;
  std::vector<std::uint32_t> injected_events_;
  ThrottleMeter throttles_;
  TimeRange batch_time_;
  bool keep_idle_ = true;
};

}  // namespace oprof
