#include "daemon/collector/sleeper.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <span>

#include "libop/base/error.h"

namespace oprof {

void Sleeper::renew() {
  epoll_.reset();  // First, so that there is a descriptor to be had.
  epoll_.reset(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) throw os_error("cannot wait for samples");
}

bool Sleeper::watch(const std::vector<Watch>& watched) {
  if (watched == watched_) return false;
  if (watched_.empty()) renew();
  const auto [old, fresh] = std::ranges::mismatch(watched_, watched);
  for (const Watch& gone : std::span(old, watched_.end())) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, gone.fd, nullptr);
  }
  watched_.clear();
  for (const Watch& added : std::span(fresh, watched.end())) {
    epoll_event event{.events = EPOLLIN, .data = {.u32 = added.reason}};
    if (added.fd >= 0 && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, added.fd, &event) != 0) {
      throw os_error("cannot wait for samples");
    }
  }
  watched_ = watched;
  return true;
}

unsigned Sleeper::sleep(Nanoseconds timeout) {
  std::array<epoll_event, 16> events;
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(),
                               static_cast<int>((timeout + kMillisecond - 1) / kMillisecond));
  unsigned reasons = 0;
  for (int index = 0; index < ready; ++index) reasons |= events[index].data.u32;
  return reasons;
}

}  // namespace oprof
