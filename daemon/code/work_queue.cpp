#include "daemon/code/work_queue.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>
#include <vector>

#include "libop/base/held_signals.h"

namespace oprof {
namespace {

constexpr std::size_t kMostWorkThreads = 8;

}  // namespace

void WorkQueue::post(FileJob job) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  waiting_.push_back({std::move(job), monotonic_now()});
  find_a_thread();
}

std::deque<WorkQueue::Waiting>::iterator WorkQueue::next_job(Nanoseconds now) {
  const bool all_slow = std::ranges::all_of(
      running_, [&](const Running& other) { return now - other.started >= limits_.slow; });
  if (!all_slow) return waiting_.end();
  return std::ranges::find_if(waiting_, [&](const Waiting& waiting) {
    return std::ranges::none_of(running_, [&](const Running& other) {
      return other.key == waiting.job.key && now - other.started >= limits_.hung;
    });
  });
}

void WorkQueue::find_a_thread() {
  if (next_job(monotonic_now()) == waiting_.end()) return;
  if (threads_.size() > running_.size()) {
    work_arrived_.notify_one();
  } else if (threads_.size() < kMostWorkThreads) {
    // Signals are for the program's own threads. A thread starts with its maker's mask.
    const HeldSignals held;
    try {
      threads_.emplace_back([this] { work(); });
    } catch (const std::exception&) {
      return;  // Out of threads: the jobs wait for the next try, or for their time limit.
    }
  }
}

void WorkQueue::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Nanoseconds now = monotonic_now();
    const auto next = next_job(now);
    if (next == waiting_.end()) {
      work_arrived_.wait(lock);
      continue;
    }
    FileJob job = std::move(next->job);
    const auto running = running_.insert(running_.end(), {job.key, job.give_up, now});
    waiting_.erase(next);
    lock.unlock();
    try {
      job.run();
    } catch (const std::exception&) {
      if (job.give_up) job.give_up();
    }
    if (ready_fd_ >= 0) eventfd_write(ready_fd_, 1);
    job = {};  // Closing its files may hang too.
    lock.lock();
    running_.erase(running);
    work_finished_.notify_all();
  }
}

// If we were not called, the whole process may have been frozen, and its jobs with it.
void WorkQueue::forgive_pause(Nanoseconds now) {
  constexpr Nanoseconds kUsualPause = 2 * kSecond;
  const Nanoseconds lost = now - std::exchange(last_supervised_, now) - kUsualPause;
  if (lost <= 0) return;
  for (Running& running : running_) running.started = std::min(now, running.started + lost);
}

// A long queue that moves is no reason to give up.
bool WorkQueue::is_behind_hang(const FileJob& job, Nanoseconds oldest) const {
  std::size_t hanging = 0;
  for (const Running& running : running_) {
    if (running.started >= oldest) continue;
    if (running.key == job.key) return true;
    ++hanging;
  }
  return hanging == kMostWorkThreads || threads_.empty();
}

void WorkQueue::supervise() {
  std::vector<std::function<void()>> overdue;
  {
    const std::lock_guard lock(mutex_);
    const Nanoseconds now = monotonic_now();
    forgive_pause(now);
    const Nanoseconds oldest = now - limits_.too_late;
    for (Running& running : running_) {
      if (running.give_up && running.started < oldest) {
        overdue.push_back(std::exchange(running.give_up, {}));
      }
    }
    for (Waiting& waiting : waiting_) {
      if (waiting.posted >= oldest) break;
      if (!waiting.job.give_up || !is_behind_hang(waiting.job, oldest)) continue;
      overdue.push_back(std::exchange(waiting.job.give_up, {}));
      waiting.job.run = {};
    }
    std::erase_if(waiting_, [](const Waiting& waiting) { return !waiting.job.run; });
    find_a_thread();
  }
  for (const auto& give_up : overdue) give_up();
  if (ready_fd_ >= 0 && !overdue.empty()) eventfd_write(ready_fd_, 1);
}

bool WorkQueue::is_idle() {
  const std::lock_guard lock(mutex_);
  return waiting_.empty() && running_.empty();
}

std::size_t WorkQueue::backlog() {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

bool WorkQueue::wait_until_idle(Nanoseconds patience) {
  std::unique_lock lock(mutex_);
  const auto idle = [&] { return waiting_.empty() && running_.empty(); };
  while (!idle() && work_finished_.wait_for(lock, std::chrono::nanoseconds(patience)) ==
                        std::cv_status::no_timeout) {
  }
  return idle();
}

bool WorkQueue::stop(Nanoseconds patience) {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    waiting_.clear();
    work_arrived_.notify_all();
  }
  const bool idle = wait_until_idle(patience);
  for (std::thread& thread : threads_) idle ? thread.join() : thread.detach();
  threads_.clear();
  return idle;
}

}  // namespace oprof
