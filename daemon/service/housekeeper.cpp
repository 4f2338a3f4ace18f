#include "daemon/service/housekeeper.h"

#include <chrono>
#include <cstdlib>
#include <exception>
#include <utility>

#include "libop/base/error.h"

namespace oprof {

Housekeeper::Housekeeper(std::string directory, Retention retention, LogFile& log)
    : directory_(std::move(directory)),
      log_(log),
      retention_(retention),
      thread_([this] { work(); }) {}

Housekeeper::~Housekeeper() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  interrupted_ = true;
  changed_.notify_one();
  thread_.join();
}

void Housekeeper::wake() {
  const std::lock_guard lock(mutex_);
  due_ = true;
  changed_.notify_one();
}

void Housekeeper::set_retention(Retention retention) {
  // A round under the old limits must not go on removing what the new ones would keep.
  exclusively([&] {
    const std::lock_guard lock(mutex_);
    retention_ = retention;
  });
}

void Housekeeper::exclusively(const std::function<void()>& action) {
  interrupted_ = true;
  const std::lock_guard round(round_mutex_);
  interrupted_ = false;
  wake();
  action();
}

void Housekeeper::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::minutes(5), [this] { return due_ || ending_; });
    lock.unlock();
    const std::lock_guard round(round_mutex_);
    lock.lock();
    if (ending_) return;
    due_ = false;
    const Retention retention = retention_;
    lock.unlock();
    do_round(retention);
  }
}

void Housekeeper::do_round(const Retention& retention) {
  const WallTime now = wall_now();
  const Nanoseconds clock_offset = now - monotonic_now();
  if (std::abs(clock_offset - std::exchange(clock_offset_, clock_offset)) > kSecond) {
    steady_since_ = now;
  }
  try {
    keep_house(directory_, retention, now,
               {.log = [this](const std::string& line) { log_.write(line); },
                .should_stop = [this] { return interrupted_.load(); },
                .steady_since = steady_since_});
  } catch (const std::exception& error) {
    log_.write(std::string("cannot tidy up old samples: ") + error.what());
  }
}

}  // namespace oprof
