#pragma once

#include <sys/socket.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// A ring that a process has sent.
struct OfferedRing {
  ucred peer{};                 // As the kernel vouches for it.
  Nanoseconds accepted_at = 0;  // On the records' clock.
  std::shared_ptr<void> mapping;
  std::span<std::byte> memory;
};

// The sockets on which processes offer their rings. Anybody may connect, and no call blocks.
class HeapListener {
 public:
  explicit HeapListener(const std::vector<std::string>& names);
  HeapListener(const HeapListener&) = delete;
  HeapListener& operator=(const HeapListener&) = delete;
  ~HeapListener();

  // On those of its names that it does not have yet. Gives the errno of one that failed, or 0.
  int listen();
  [[nodiscard]] std::vector<int> poll_descriptors() const;
  std::vector<OfferedRing> take_offers();

 private:
  struct Socket {
    std::string name;
    UniqueFd listener;
    UniqueFd file;  // If the name is a path.
  };
  struct Caller {
    UniqueFd connection;
    OfferedRing offer;
  };

  void accept_callers(const Socket& socket, std::vector<OfferedRing>& offers);
  bool hear(Caller& caller, std::vector<OfferedRing>& offers);
  void close_aside();

  std::vector<Socket> sockets_;
  std::vector<Caller> callers_;  // That have yet to speak.
  std::vector<UniqueFd> used_;
  std::shared_ptr<std::atomic<int>> closers_ = std::make_shared<std::atomic<int>>();
  bool can_accept_ = true;
};

}  // namespace oprof
