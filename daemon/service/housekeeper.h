#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "libop/store/retention.h"
#include "libop/upkeep/log_file.h"

namespace oprof {

// Coarsens and expires old data on a thread of its own: when woken, and every few
// minutes, since data also ages while sampling is paused.
class Housekeeper {
 public:
  Housekeeper(std::string directory, Retention retention, LogFile& log);
  Housekeeper(const Housekeeper&) = delete;
  Housekeeper& operator=(const Housekeeper&) = delete;
  ~Housekeeper();

  // Any thread may call it. It does not wait for the round.
  void wake();
  void set_retention(Retention retention);
  // Interrupts a round, runs `action` on the caller's thread, and starts the round again.
  void exclusively(const std::function<void()>& action);

 private:
  void work();
  void do_round(const Retention& retention);

  std::string directory_;
  LogFile& log_;
  std::mutex round_mutex_;  // Held during a round.
  std::atomic<bool> interrupted_ = false;
  // Of the wall clock from the monotonic one, which changes only when the former jumps.
  Nanoseconds clock_offset_ = wall_now() - monotonic_now();
  WallTime steady_since_ = wall_now();

  std::mutex mutex_;  // Guards the members below.
  std::condition_variable changed_;
  Retention retention_;
  bool due_ = false;
  bool ending_ = false;

  std::thread thread_;
};

}  // namespace oprof
