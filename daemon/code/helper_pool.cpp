#include "daemon/code/helper_pool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "daemon/parser/helper_protocol.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr int kHelperSeconds = 10;
constexpr Nanoseconds kHelperIdleLimit = 2 * kMinute;  // Starting one costs 10 ms.

pid_t spawn_helper(int socket) {
  // It takes this thread's name, by which probes leave the collector's own activity out.
  const std::string name(trim(try_read_file("/proc/thread-self/comm").value_or("")));
  Spawn helper{
      .words = {name, std::string(kHelperArgument)},
      .program = "/proc/self/exe",
      .redirections = {{kHelperSocket, socket}, {STDIN_FILENO}, {STDOUT_FILENO}, {STDERR_FILENO}},
      .close_from = kHelperSocket + 1,
      .environment = std::vector<std::string>()};
  // It sees none of our environment, but must find the same libraries.
  if (const char* libraries = std::getenv("LD_LIBRARY_PATH")) {
    helper.environment->push_back(std::string("LD_LIBRARY_PATH=") + libraries);
  }
  return std::max(spawn(helper), 0);
}

ImageFault why_no_helper(int errnum) {
  return is_out_of_descriptors(errnum) ? ImageFault::kNoDescriptors : ImageFault::kReaderCrashed;
}

// Hashing without the CPU's help runs at about 100 MB/s on a small board.
int seconds_allowed_for(int fd) {
  struct stat status {};
  fstat(fd, &status);
  return kHelperSeconds + static_cast<int>(status.st_size / (100 << 20));
}

bool send_helper_request(int socket, const ParseRequest& packet, int binary, int memfd) {
  const HelperFds fds = {binary, memfd, packet.root >= 0 ? packet.root : binary};
  iovec data{const_cast<ParseRequest*>(&packet), sizeof packet};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fds)> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof fds);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), fds.data(), sizeof fds);
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof packet;
}

ImageFault await_helper_reply(int socket, pid_t pid, int allowed, HelperReply& reply) {
  pollfd readable{socket, POLLIN, 0};
  // In steps, so that time during which we were frozen counts as one.
  Nanoseconds first_used = 0;
  Nanoseconds used = 0;
  for (int seconds = 0, stalled = 0; TEMP_FAILURE_RETRY(poll(&readable, 1, 1000)) == 0;) {
    const Nanoseconds before = std::exchange(used, process_cpu_time(pid));
    if (++seconds == 1) first_used = used;
    stalled = used == before ? stalled + 1 : 0;
    // On a busy machine it may be slow without being at fault.
    if (stalled == kHelperSeconds || used - first_used > allowed * kSecond ||
        seconds == 10 * allowed) {
      return ImageFault::kTimedOut;
    }
  }
  if (recv(socket, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.fault > static_cast<std::uint64_t>(ImageFault::kTooLarge)) {
    return ImageFault::kReaderCrashed;
  }
  return static_cast<ImageFault>(reply.fault);
}

}  // namespace

ParseOutcome HelperPool::read_binary(int fd, const ParseRequest& request) {
  UniqueFd memfd;
  if (const ImageFault fault = parse(fd, request, memfd); fault != ImageFault::kNone) {
    return {nullptr, fault};
  }
  std::unique_ptr<ParsedBinary> parsed = ParsedBinary::map(memfd.get());
  const ImageFault fault = parsed ? ImageFault::kNone : ImageFault::kMalformed;
  return {std::move(parsed), fault};
}

JitOutcome HelperPool::read_jit(int fd, const JitRequest& request) {
  UniqueFd memfd;
  const ImageFault fault = parse(fd, {.jit = request}, memfd);
  return {fault == ImageFault::kNone ? read_jit_entries(memfd.get()) : JitEntries{}, fault};
}

std::optional<FileRanges> HelperPool::read_unit_needs(int fd, std::uint64_t member_at,
                                                      std::span<const AddressRange> units) {
  constexpr off_t kLargestAnswer = 16 << 20;
  FileRanges needs;
  while (!units.empty()) {
    ParseRequest request{.member_at = member_at};
    auto& [starts, count] = request.units;
    for (; count < std::min(starts.size(), units.size()); ++count)
      starts[count] = units[count].start;
    units = units.subspan(count);
    UniqueFd memfd;
    struct stat status {};
    if (parse(fd, request, memfd) != ImageFault::kNone || fstat(memfd.get(), &status) != 0 ||
        status.st_size > kLargestAnswer) {
      return std::nullopt;
    }
    const std::string answer = read_at(memfd.get(), 0, status.st_size);
    for (ByteReader in(bytes_of(answer)); !in.at_end();) needs.push_back(in.read<AddressRange>());
  }
  return needs;
}

ImageFault HelperPool::parse(int fd, const ParseRequest& request, UniqueFd& memfd) {
  // The helper may have been killed for no fault of this file's, so a crash gets a second try.
  ImageFault fault = ImageFault::kReaderCrashed;
  for (int attempt = 0; attempt < 2 && fault == ImageFault::kReaderCrashed; ++attempt) {
    memfd.reset(memfd_create("oprof-parsed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!memfd) return why_no_helper(errno);
    fault = can_be_helper() ? ask(fd, request, memfd.get()) : parse_file(fd, request, memfd.get());
  }
  return fault;
}

ImageFault HelperPool::ask(int fd, const ParseRequest& request, int memfd) {
  Helper* helper = acquire();
  if (helper == nullptr) return why_no_helper(errno);
  HelperReply reply;
  const int socket = helper->socket.get();
  const ImageFault fault =
      send_helper_request(socket, request, fd, memfd)
          ? await_helper_reply(socket, helper->pid, seconds_allowed_for(fd), reply)
          : ImageFault::kReaderCrashed;
  const std::lock_guard lock(mutex_);
  helper->busy = false;
  helper->last_used = monotonic_now();
  helper->cpu_time = std::max(helper->cpu_time, reply.cpu_time);
  if (fault == ImageFault::kTimedOut || fault == ImageFault::kReaderCrashed) {
    kill(helper->pid, SIGKILL);
    helper->killed = true;
  }
  return fault;
}

HelperPool::Helper* HelperPool::acquire() {
  std::unique_lock lock(mutex_);
  errno = 0;
  if (stopped_) return nullptr;
  auto helper =
      std::ranges::find_if(helpers_, [](const Helper& each) { return !each.busy && !each.killed; });
  if (helper == helpers_.end()) {
    lock.unlock();
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return nullptr;
    UniqueFd ours(ends[0]);
    const UniqueFd theirs(ends[1]);
    const pid_t pid = spawn_helper(theirs.get());
    if (pid == 0) return nullptr;
    lock.lock();
    helper = helpers_.insert(helpers_.end(), {.pid = pid, .socket = std::move(ours)});
  }
  helper->busy = true;
  return &*helper;
}

void HelperPool::retire_idle() {
  const std::lock_guard lock(mutex_);
  for (Helper& helper : helpers_) {
    if (!helper.busy && monotonic_now() - helper.last_used > kHelperIdleLimit) {
      helper.socket.reset();
      helper.killed = true;
    }
  }
  reap(/*wait=*/false);
}

void HelperPool::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  for (Helper& helper : helpers_) {
    // An idle one leaves when its socket does, which needs no right to signal it.
    if (helper.socket) shutdown(helper.socket.get(), SHUT_RDWR);
    if (helper.busy) kill(helper.pid, SIGKILL);
    helper.killed = true;
  }
  reap(/*wait=*/true);
}

// One that is stuck in a hung file system outlives its kill, so no wait is for long.
void HelperPool::reap(bool wait) {
  for (int tries = wait ? 500 : 1; tries > 0; --tries) {
    helpers_.remove_if([&](const Helper& helper) {
      if (helper.busy || !helper.killed || waitpid(helper.pid, nullptr, WNOHANG) == 0) return false;
      ended_cpu_time_ += helper.cpu_time;
      return true;
    });
    if (!wait || std::ranges::all_of(helpers_, &Helper::busy)) return;
    usleep(1000);
  }
}

Nanoseconds HelperPool::cpu_time() const {
  const std::lock_guard lock(mutex_);
  Nanoseconds total = ended_cpu_time_;
  for (const Helper& helper : helpers_) total += helper.cpu_time;
  return total;
}

}  // namespace oprof
