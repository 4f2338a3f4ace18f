#include "daemon/collector/job_thread.h"

#include <sys/eventfd.h>

#include <utility>

#include "libop/base/error.h"

namespace oprof {

JobThread::JobThread() : wake_(eventfd(0, EFD_CLOEXEC)) {
  if (!wake_) throw os_error("cannot start the collector");
}

void JobThread::start(std::function<void()> idle) {
  const std::lock_guard lock(mutex_);
  thread_ = std::thread(&JobThread::serve, this, std::move(idle));
}

void JobThread::stop() {
  if (!is_started()) return;
  post([this] { stopping_ = true; });
  thread_.join();
}

void JobThread::serve(const std::function<void()>& idle) {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    std::packaged_task<void()>* job = jobs_.empty() ? nullptr : &jobs_.front();
    lock.unlock();
    if (eventfd_t posted = 0; job == nullptr) {
      idle ? idle() : void(eventfd_read(wake_fd(), &posted));
      continue;
    }
    (*job)();
    lock.lock();
    jobs_.pop_front();
  }
}

std::future<void> JobThread::post(std::function<void()> job) {
  // The job is let go as soon as it has run: its future may live much longer.
  std::packaged_task<void()> task([held = std::move(job)]() mutable { std::exchange(held, {})(); });
  std::future<void> done = task.get_future();
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(task));
  }
  eventfd_write(wake_fd(), 1);
  return done;
}

std::size_t JobThread::backlog() const {
  const std::lock_guard lock(mutex_);
  return jobs_.size();
}

}  // namespace oprof
