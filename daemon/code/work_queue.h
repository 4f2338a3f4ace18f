#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "libop/base/time.h"

namespace oprof {

struct FileJob {
  // Jobs that could hang on the same thing, such as one file system, share a key.
  std::uint64_t key = 0;
  std::function<void()> run;
  // Called if it has not finished in time, perhaps while `run` still hangs. May be empty.
  std::function<void()> give_up;
};

// Runs jobs that may hang, in order, on one thread. While a job is slow the others get a further
// thread, but not those that share a key with one that hangs.
class WorkQueue {
 public:
  struct Limits {
    Nanoseconds slow = 0;
    Nanoseconds hung = 0;
    Nanoseconds too_late = 0;  // To run, or to wait behind what hangs.
  };

  // `ready_fd` is an eventfd, written to whenever a job has ended or has been given up on.
  explicit WorkQueue(Limits limits, int ready_fd = -1) : limits_(limits), ready_fd_(ready_fd) {}
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue() { stop(0); }

  void post(FileJob job);
  // Applies the limits. Call it now and then.
  void supervise();
  [[nodiscard]] bool is_idle();
  [[nodiscard]] std::size_t backlog();
  // False if jobs remain, and none has finished for that long.
  bool wait_until_idle(Nanoseconds patience);
  // Drops the waiting jobs. False if one still runs after that long: it goes on using this
  // object and whatever it refers to, so those must then never be destroyed.
  bool stop(Nanoseconds patience);

 private:
  struct Waiting {
    FileJob job;
    Nanoseconds posted = 0;
  };
  struct Running {
    std::uint64_t key = 0;
    std::function<void()> give_up;
    Nanoseconds started = 0;
  };

  void work();
  std::deque<Waiting>::iterator next_job(Nanoseconds now);
  void find_a_thread();
  void forgive_pause(Nanoseconds now);
  [[nodiscard]] bool is_behind_hang(const FileJob& job, Nanoseconds oldest) const;

  const Limits limits_;
  const int ready_fd_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_finished_;
  std::deque<Waiting> waiting_;
  std::list<Running> running_;
  std::list<std::thread> threads_;
  Nanoseconds last_supervised_ = 0;
  bool stopping_ = false;
};

}  // namespace oprof
