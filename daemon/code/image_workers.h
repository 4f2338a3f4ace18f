#pragma once

#include <atomic>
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
 public:
  explicit ImageWorkers(ImageSettings settings);

  [[nodiscard]] const ImageSettings& settings() const { return settings_; }
  [[nodiscard]] int ready_fd() const { return ready_.get(); }
  // Something that a sample may be waiting for has been settled.
  void announce();
  void clear_announcements();

  void log(const std::string& line);
  // For whoever reads this stretch of the profile.
  void add_notice(const std::string& notice);
  std::vector<std::string> take_notices();

  void supervise();
  // False if a job hangs: see WorkQueue::stop().
  bool stop();

  HelperPool helpers;
  // Apart, so that a long parse or copy never delays opening a short process's files.
  WorkQueue finder{{.slow = 50 * kMillisecond, .hung = 0, .too_late = 5 * kSecond}};
  WorkQueue loader{{.slow = 500 * kMillisecond, .hung = 12 * kSecond, .too_late = 15 * kSecond}};
  WorkQueue copier{{.slow = 10 * kSecond, .hung = 0, .too_late = 10 * kMinute}};

 private:
  const ImageSettings settings_;
  UniqueFd ready_;
  std::mutex mutex_;
  std::vector<std::string> notices_;
  bool stopped_ = false;
};

}  // namespace oprof
