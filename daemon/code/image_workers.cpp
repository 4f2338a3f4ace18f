#include "daemon/code/image_workers.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

ImageWorkers::ImageWorkers(ImageSettings settings)
    : ready_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), settings_(std::move(settings)) {
  if (!ready_) throw os_error("cannot create an event descriptor");
}

void ImageWorkers::log(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (!stopped_ && settings_.log) settings_.log(printable(line));
}

void ImageWorkers::add_notice(const std::string& notice) {
  constexpr std::size_t kMostNotices = 16;
  const std::lock_guard lock(mutex_);
  if (notices_.size() < kMostNotices && std::ranges::find(notices_, notice) == notices_.end()) {
    notices_.push_back(notice);
  }
}

std::vector<std::string> ImageWorkers::take_notices() {
  const std::lock_guard lock(mutex_);
  return std::exchange(notices_, {});
}

void ImageWorkers::supervise() {
  for (WorkQueue* queue : {&finder, &loader, &prober, &reloader, &copier}) queue->supervise();
  helpers.retire_idle();
}

bool ImageWorkers::stop() {
  if (!copier.wait_until_idle(10 * kSecond)) {
    log("Some sampled binaries were not kept: copying one of them took too long.");
  }
  helpers.stop();
  bool clean = true;
  for (WorkQueue* queue : {&finder, &loader, &prober, &reloader, &copier})
    clean &= queue->stop(2 * kSecond);
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  return clean;
}

}  // namespace oprof
