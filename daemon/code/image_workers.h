#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "daemon/code/helper_pool.h"
#include "daemon/code/image_settings.h"
#include "daemon/code/work_queue.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// The threads and helper processes that read binaries, kernel names and JIT maps, so that the
// thread that drains the rings need not. Safe on any thread.
class ImageWorkers {
  UniqueFd ready_;  // Before the queues, which write to it.

 public:
  explicit ImageWorkers(ImageSettings settings);

  [[nodiscard]] const ImageSettings& settings() const { return settings_; }
  // Readable once something that a sample may be waiting for has been settled.
  [[nodiscard]] int ready_fd() const { return ready_.get(); }

  void log(const std::string& line);
  // For whoever reads this stretch of the profile.
  void add_notice(const std::string& notice);
  std::vector<std::string> take_notices();

  void supervise();
  // False if a job hangs: see WorkQueue::stop().
  bool stop();

  HelperPool helpers;
  // Apart, so that a long parse or copy never delays opening a short process's files.
  WorkQueue finder{{.slow = 50 * kMillisecond, .hung = 0, .too_late = 5 * kSecond}, ready_fd()};
  WorkQueue loader{{.slow = 500 * kMillisecond, .hung = 12 * kSecond, .too_late = 15 * kSecond},
                   ready_fd()};
  // It finds out about language runtimes, and loads their BPF.
  WorkQueue prober{{.slow = 500 * kMillisecond, .hung = 0, .too_late = 15 * kSecond}, ready_fd()};
  // It gives the programs of waits and probes a new language, which is too slow for the prober.
  WorkQueue reloader{{.slow = 10 * kSecond, .hung = 0, .too_late = 10 * kMinute}};
  WorkQueue copier{{.slow = 10 * kSecond, .hung = 0, .too_late = 10 * kMinute}};

 private:
  const ImageSettings settings_;
  std::mutex mutex_;
  std::vector<std::string> notices_;
  bool stopped_ = false;
};

}  // namespace oprof
