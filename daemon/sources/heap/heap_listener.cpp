#include "daemon/sources/heap/heap_listener.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "daemon/sources/heap/heap_ring_reader.h"
#include "libop/base/descriptors.h"
#include "libop/base/text.h"
#include "libop/ipc/file_lock.h"
#include "libop/ipc/process_status.h"
#include "libop/ipc/socket.h"

namespace oprof {
namespace {

constexpr int kHeapBacklog = 1024;
constexpr std::ptrdiff_t kMostSilentCallers = 64;  // For each user.
constexpr Nanoseconds kLongestCallerSilence = 10 * kSecond;
constexpr int kMostClosers = 32;
constexpr std::size_t kMostPassedDescriptors = 253;  // The kernel's limit for a message.

UniqueFd open_socket_file(const std::string& path) {
  UniqueFd file(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISSOCK(status.st_mode)) file.reset();
  return file;
}

// A process that has connected may end, and another user's get its pid.
bool still_has_its_pid(const ucred& peer) {
  if (peer.pid <= 0) return false;  // It is outside our namespace.
  if (peer.uid == 0 || peer.uid == ::geteuid()) return true;
  const std::string users = process_status_field(std::to_string(peer.pid), "Uid");
  return users.empty() || std::ranges::count(split_words(users), std::to_string(peer.uid)) != 0;
}

// Only plain memory that cannot shrink is safe to read: anything else may block, or raise SIGBUS.
bool map_offered_ring(int fd, OfferedRing& offer) {
  const int seals = ::fcntl(fd, F_GET_SEALS);
  struct statfs system {};
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstatfs(fd, &system) != 0 ||
      system.f_type != TMPFS_MAGIC || ::fstat(fd, &status) != 0 ||
      !HeapRingReader::is_ring_size(status.st_size)) {
    return false;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) return false;
  offer.mapping = {memory, [size](void* mapped) { ::munmap(mapped, size); }};
  offer.memory = {static_cast<std::byte*>(memory), size};
  return true;
}

}  // namespace

HeapListener::HeapListener(const std::vector<std::string>& names) {
  sockets_.reserve(names.size());
  for (const std::string& name : names) sockets_.push_back({name});
}

HeapListener::~HeapListener() {
  for (const Socket& socket : sockets_) {
    if (socket.file && is_file_at(socket.file.get(), socket.name)) ::unlink(socket.name.c_str());
  }
  for (Caller& caller : callers_) used_.push_back(std::move(caller.connection));
  close_aside();
}

int HeapListener::listen() {
  int failure = 0;
  for (Socket& socket : sockets_) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (socket.listener || socket.name.size() > sizeof address.sun_path) continue;
    socket.name.copy(address.sun_path, socket.name.size());
    const bool is_path = !socket.name.starts_with('@');
    if (!is_path) address.sun_path[0] = 0;
    // The directory has one writer at a time, so a socket there is a dead one's.
    if (is_path && open_socket_file(socket.name)) ::unlink(socket.name.c_str());
    UniqueFd listener = new_packet_socket();
    if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address),
               offsetof(sockaddr_un, sun_path) + socket.name.size()) != 0 ||
        ::listen(listener.get(), kHeapBacklog) != 0) {
      failure = errno;
      continue;
    }
    socket.listener = std::move(listener);
    if (!is_path) continue;
    socket.file = open_socket_file(socket.name);
    ::chmod(fmt::format("/proc/self/fd/{}", socket.file.get()).c_str(), 0666);
  }
  return failure;
}

std::vector<int> HeapListener::poll_descriptors() const {
  std::vector<int> descriptors;
  for (const Socket& socket : sockets_) {
    if (socket.listener && can_accept_) descriptors.push_back(socket.listener.get());
  }
  return descriptors;
}

std::vector<OfferedRing> HeapListener::take_offers() {
  std::vector<OfferedRing> offers;
  std::erase_if(callers_, [&](Caller& caller) { return hear(caller, offers); });
  can_accept_ = *closers_ < kMostClosers;
  for (const Socket& socket : sockets_) {
    if (socket.listener) accept_callers(socket, offers);
  }
  close_aside();
  return offers;
}

void HeapListener::accept_callers(const Socket& socket, std::vector<OfferedRing>& offers) {
  // accept() makes a socket even to find that nobody calls, which was 2% of a recording's cost.
  pollfd waiting{socket.listener.get(), POLLIN, 0};
  if (::poll(&waiting, 1, 0) == 0) return;
  for (int accepted = 0; can_accept_ && accepted < kHeapBacklog; ++accepted) {
    Caller caller{UniqueFd(::accept4(socket.listener.get(), nullptr, nullptr, SOCK_CLOEXEC))};
    if (!caller.connection) {
      can_accept_ = !is_out_of_descriptors(errno);
      return;
    }
    can_accept_ = can_spare_descriptor(caller.connection.get());
    socklen_t size = sizeof caller.offer.peer;
    ::getsockopt(caller.connection.get(), SOL_SOCKET, SO_PEERCRED, &caller.offer.peer, &size);
    caller.offer.accepted_at = monotonic_now();
    if (hear(caller, offers)) continue;
    const auto is_same_user = [&](const Caller& other) {
      return other.offer.peer.uid == caller.offer.peer.uid;
    };
    if (std::ranges::count_if(callers_, is_same_user) < kMostSilentCallers) {
      callers_.push_back(std::move(caller));
    } else {
      used_.push_back(std::move(caller.connection));
    }
  }
}

// False if it may yet speak.
bool HeapListener::hear(Caller& caller, std::vector<OfferedRing>& offers) {
  alignas(cmsghdr) std::byte control[CMSG_SPACE(kMostPassedDescriptors * sizeof(int))];
  char byte = 0;
  iovec data{&byte, 1};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const bool spoke =
      ::recvmsg(caller.connection.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) >= 0;
  if (!spoke && errno == EAGAIN &&
      monotonic_now() - caller.offer.accepted_at < kLongestCallerSilence) {
    return false;
  }
  used_.push_back(std::move(caller.connection));
  const cmsghdr* rights = spoke ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return true;
  const std::size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
  for (std::size_t index = 0; index < count; ++index) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + index * sizeof fd, sizeof fd);
    used_.emplace_back(fd);
    if (count == 1 && still_has_its_pid(caller.offer.peer) && map_offered_ring(fd, caller.offer)) {
      offers.push_back(std::move(caller.offer));
    }
  }
  return true;
}

// A stranger can send a descriptor that takes for ever to close, or leave one in its connection.
void HeapListener::close_aside() {
  if (used_.empty()) return;
  ++*closers_;
  try {
    std::thread([used = std::exchange(used_, {}), closers = closers_]() mutable {
      used.clear();
      --*closers;
    }).detach();
  } catch (const std::system_error&) {
    --*closers_;  // They have been closed here.
  }
}

}  // namespace oprof
