#pragma once

#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "libop/base/unique_fd.h"

namespace oprof {

// A thread that carries out jobs in order. Any thread may give it some.
class JobThread {
 public:
  JobThread();  // Throws Error.
  JobThread(const JobThread&) = delete;
  JobThread& operator=(const JobThread&) = delete;
  ~JobThread() { stop(); }

  // Without a job, it does `idle` over and over. That must return once wake_fd() is readable, and
  // read it. By default it sleeps.
  void start(std::function<void()> idle = {});
  // Carries out what is queued first.
  void stop();

  // The future passes on what the job throws.
  std::future<void> post(std::function<void()> job);
  [[nodiscard]] std::size_t backlog() const;  // With the job that is running.
  [[nodiscard]] bool is_started() const { return thread_.joinable(); }
  [[nodiscard]] bool is_current() const { return std::this_thread::get_id() == thread_.get_id(); }
  [[nodiscard]] int wake_fd() const { return wake_.get(); }

 private:
  void serve(const std::function<void()>& idle);

  UniqueFd wake_;
  mutable std::mutex mutex_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace oprof
