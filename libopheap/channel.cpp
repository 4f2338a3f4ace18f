#include "libopheap/channel.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <cstring>

#include "libopheap/stack_copy.h"
#include "libopheap/system.h"

// See kHeapScriptHook.
extern "C" [[gnu::visibility("protected"), gnu::noinline]] void opheap_sampled(std::uint64_t name) {
  // The kernel emulates a probed nop, where it would have to step over another instruction.
  asm volatile("nop" : : "r"(name) : "memory");
}

namespace oprof::opheap {
namespace {

constexpr std::int64_t kSearchEvery = kSecond;
// A recorder that has not drained for this long may be frozen or gone.
constexpr std::int64_t kSilence = 2 * kSecond;
// In another pid namespace, a new recorder looks like the old one. This doubles with each use.
constexpr std::int64_t kLongSilence = 30 * kSecond;

// In a page that the kernel clears for the child of any kind of fork, which so starts on its own.
struct Link {
  HeapRing* ring;
  std::int64_t next_search;
  bool is_searching;
  const char* socket;
  pid_t recorder;
  unsigned long_silences;
  std::int64_t joined_at;
  std::int64_t given_up_at;  // The `drained_at` that was waited on in vain, plus 1.
};

struct Writer {
  std::int64_t joined_at;  // The link's, when the id was read.
  std::uint32_t tid;
  unsigned open_records;
};

Link* own_link;
void* ring_memory;  // Never unmapped, since a thread may still be writing. A new ring replaces it.
std::uint64_t ring_bytes;
std::uint64_t sampling_interval;
bool runs_scripts;
char named_socket[sizeof sockaddr_un::sun_path + 1];
thread_local Writer writer;

// -1 unless a recorder listens that may see our stacks.
long connect_to(const char* name, pid_t& recorder) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t length = std::strlen(name);
  std::memcpy(address.sun_path, name, length);
  if (name[0] == '@') address.sun_path[0] = 0;
  const long fd = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return -1;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (syscall(SYS_connect, fd, &address, offsetof(sockaddr_un, sun_path) + length) == 0 &&
      syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      (peer.uid == 0 || peer.uid == syscall(SYS_geteuid))) {
    recorder = peer.pid;
    return fd;
  }
  syscall(SYS_close, fd);
  return -1;
}

void wake_recorder() {
  pid_t recorder = 0;
  const long fd = connect_to(own_link->socket, recorder);
  if (fd >= 0) syscall(SYS_close, fd);
}

bool send_descriptor(long socket, int fd) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  char byte = 0;
  iovec data{&byte, 1};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return syscall(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) == 1;
}

HeapRing* send_new_ring(long socket) {
  const std::uint64_t size = sizeof(HeapRing) + ring_bytes;
  rlimit largest_file{};  // Beyond it, ftruncate raises SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || largest_file.rlim_cur < size) return nullptr;
  const long fd = syscall(SYS_memfd_create, "opheap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return nullptr;
  HeapRing* ring = nullptr;
  if (syscall(SYS_ftruncate, fd, size) == 0 &&
      syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0) {
    const long flags = MAP_SHARED | (ring_memory != nullptr ? MAP_FIXED : 0);
    ring = static_cast<HeapRing*>(map_memory(ring_memory, size, flags, fd));
  }
  if (ring != nullptr) {
    ring_memory = ring;
    syscall(SYS_madvise, ring, size, MADV_DONTDUMP);
    ring->protocol = kHeapProtocol;
    ring->interval = sampling_interval;
    ring->runs_scripts = runs_scripts;
    ring->joined_at = ring->drained_at = own_link->joined_at = now();
    syscall(SYS_getrandom, &ring->secret, sizeof ring->secret, /*GRND_NONBLOCK*/ 1);
    if (!send_descriptor(socket, static_cast<int>(fd))) ring = nullptr;
  }
  syscall(SYS_close, fd);
  return ring;
}

// False if no recorder is there.
bool join(const char* name, std::int64_t time) {
  Link& link = *own_link;
  pid_t recorder = 0;
  const long socket = connect_to(name, recorder);
  if (socket < 0) return false;
  HeapRing* old = link.ring;
  bool is_new = old == nullptr || recorder != link.recorder;
  if (!is_new && time - load(old->drained_at) > kLongSilence << link.long_silences) {
    ++link.long_silences;
    is_new = true;
  }
  if (is_new) {
    store(link.ring, nullptr);
    // Should its recorder ever read on, it will see none of the frees to come.
    if (old != nullptr) __atomic_add_fetch(&old->lost_frees, 1, __ATOMIC_RELEASE);
    link.socket = name;
    link.recorder = recorder;
    store(link.ring, send_new_ring(socket));
  }
  syscall(SYS_close, socket);
  return true;
}

HeapRing* own_ring() { return own_link != nullptr ? load(own_link->ring) : nullptr; }

// Null while there is no recorder.
HeapRing* find_ring(std::int64_t time) {
  if (own_link == nullptr) return nullptr;
  Link& link = *own_link;
  HeapRing* ring = load(link.ring);
  const bool is_closed = ring != nullptr && load(ring->is_closed) != 0;
  if (ring != nullptr && !is_closed && time - load(ring->drained_at) < kSilence) return ring;
  if (time < load(link.next_search) || !replace(link.is_searching, false, true)) {
    return is_closed ? nullptr : ring;
  }
  if (link.ring != nullptr && load(link.ring->is_closed) != 0) store(link.ring, nullptr);
  if (named_socket[0] != 0) {
    join(named_socket, time);
  } else if (!join(kHistoryHeapSocket, time)) {
    join(kCommonHeapSocket, time);
  }
  store(link.next_search, time + kSearchEvery);
  store(link.is_searching, false);
  return load(link.ring);
}

HeapRecord* record_at(HeapRing& ring, std::uint64_t position) {
  return reinterpret_cast<HeapRecord*>(reinterpret_cast<char*>(&ring + 1) +
                                       (position & (ring_bytes - 1)));
}

// Null unless it fits in that many sixteenths of the ring.
HeapRecord* try_reserve(HeapRing& ring, std::uint64_t size, unsigned sixteenths,
                        std::uint64_t& position) {
  size = (size + sizeof(HeapRecord) - 1) & -sizeof(HeapRecord);
  std::uint64_t head = 0;
  // First, or a signal handler that came right after the exchange would wait for this very record.
  ++writer.open_records;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  do {
    const std::uint64_t tail = load(ring.tail);
    head = load(ring.head);
    const std::uint64_t to_end = ring_bytes - (head & (ring_bytes - 1));
    position = size > to_end ? head + to_end : head;
    if (position + size - tail > ring_bytes / 16 * sixteenths) {
      --writer.open_records;
      return nullptr;
    }
  } while (!replace(ring.head, head, position + size));
  if (position != head) {
    HeapRecord* padding = record_at(ring, head);
    *padding = {0, static_cast<std::uint32_t>(position - head), HeapRecordKind::kNothing, 0, 0};
    store(padding->stamp, heap_stamp(head));
  }
  if ((head ^ (position + size)) >= ring_bytes / 4) wake_recorder();
  HeapRecord* record = record_at(ring, position);
  record->size = static_cast<std::uint32_t>(size);
  return record;
}

// Only where every allocation is taken does a thread wait, and only for a recorder that drains. A
// signal handler may not, if the recorder would in turn wait for the record that it interrupted.
HeapRecord* reserve(HeapRing& ring, std::uint64_t size, unsigned sixteenths,
                    std::uint64_t& position) {
  std::int64_t drained_at = 0;
  std::int64_t deadline = 0;
  timespec pause{0, 100'000};
  for (;;) {
    if (HeapRecord* record = try_reserve(ring, size, sixteenths, position)) return record;
    const std::int64_t latest = load(ring.drained_at);
    if (sampling_interval != 1 || writer.open_records != 0 || load(ring.is_closed) != 0 ||
        load(own_link->given_up_at) == latest + 1) {
      return nullptr;
    }
    if (deadline == 0) wake_recorder();
    if (deadline == 0 || latest != drained_at) deadline = now() + kSilence;
    drained_at = latest;
    if (now() > deadline) store(own_link->given_up_at, latest + 1);
    syscall(SYS_nanosleep, &pause, nullptr);
    if (pause.tv_nsec < 10'000'000) pause.tv_nsec += pause.tv_nsec / 4;
  }
}

void commit(HeapRecord& record, std::uint64_t position) {
  store(record.stamp, heap_stamp(position));
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  --writer.open_records;
}

std::uint32_t own_tid() {
  if (writer.joined_at != own_link->joined_at) {
    writer.tid = static_cast<std::uint32_t>(syscall(SYS_gettid));
    writer.joined_at = own_link->joined_at;
  }
  return writer.tid;
}

// A number, with K or M for units of 1024.
std::uint64_t read_interval() {
  const char* text = secure_getenv(kHeapBytesVariable);
  std::uint64_t bytes = 0;
  for (; text != nullptr && *text >= '0' && *text <= '9' && bytes <= kLargestHeapInterval; ++text) {
    bytes = 10 * bytes + (*text - '0');
  }
  if (bytes != 0) bytes <<= (*text | 32) == 'k' ? 10 : (*text | 32) == 'm' ? 20 : 0;
  return bytes == 0 || bytes > kLargestHeapInterval ? kDefaultHeapInterval : bytes;
}

}  // namespace

std::uint64_t open_channel() {
  const KeptErrno kept;
  // The program may change its environment, or write its title over it.
  if (const char* name = secure_getenv(kHeapSocketVariable)) {
    if (std::strlen(name) >= sizeof named_socket) return 0;
    std::memcpy(named_socket, name, std::strlen(name));
  }
  sampling_interval = read_interval();
  ring_bytes = sampling_interval < kDefaultHeapInterval ? kLargestHeapRing : kLargestHeapRing / 2;
  find_main_stack();
  void* page = map_memory(nullptr, sizeof(Link), MAP_PRIVATE | MAP_ANONYMOUS);
  if (page == nullptr || syscall(SYS_madvise, page, sizeof(Link), MADV_WIPEONFORK) != 0) return 0;
  own_link = static_cast<Link*>(page);
  find_ring(now());
  return sampling_interval;
}

void expect_scripts() {
  runs_scripts = true;
  if (HeapRing* ring = own_ring()) store(ring->runs_scripts, 1);
}

// As the ring fills, allocations lose their stacks and then themselves. The rest is for frees.
bool send_block(HeapRecordKind kind, std::uintptr_t address, std::uint64_t bytes,
                const HeapCall& call) {
  const KeptErrno kept;
  const std::int64_t time = now();
  HeapRing* ring = find_ring(time);
  if (ring == nullptr) return false;
  const StackCopy stack(call.registers[kHeapStackPointer], ring_bytes / 16);
  std::uint64_t position = 0;
  HeapRecord* record = reserve(*ring, sizeof(HeapBlockRecord) + stack.size(), 12, position);
  const bool has_stack = record != nullptr;
  if (!has_stack) record = try_reserve(*ring, sizeof(HeapBlockRecord), 15, position);
  if (record == nullptr) {
    count_lost_allocation();
    return false;
  }
  record->kind = kind;
  record->time = time;
  record->address = address;
  auto* block = reinterpret_cast<HeapBlockRecord*>(record);
  block->bytes = bytes;
  block->tid = own_tid();
  block->stack_bytes = has_stack ? static_cast<std::uint32_t>(stack.copy_to(block + 1)) : 0;
  block->call = call;
  if (has_stack && runs_scripts) opheap_sampled(ring->secret + position);
  commit(*record, position);
  return true;
}

void count_lost_allocation() {
  if (HeapRing* ring = own_ring()) __atomic_add_fetch(&ring->lost_allocations, 1, __ATOMIC_RELAXED);
}

PendingRelease::PendingRelease(std::uintptr_t address, std::uint64_t bytes) {
  // A process that has no ring has no blocks in it either.
  HeapRing* ring = own_ring();
  if (address == 0 || ring == nullptr || load(ring->is_closed) != 0) return;
  const KeptErrno kept;
  // A thread that waits leaves room for the signal handlers, which cannot.
  const std::uint64_t size = bytes != 0 ? sizeof(HeapBlockRecord) : sizeof(HeapRecord);
  record_ = reserve(*ring, size, 13, position_);
  if (record_ == nullptr) record_ = try_reserve(*ring, size, 16, position_);
  if (record_ == nullptr) {
    __atomic_add_fetch(&ring->lost_frees, 1, __ATOMIC_RELEASE);
    return;
  }
  record_->kind = bytes != 0 ? HeapRecordKind::kUnmap : HeapRecordKind::kFree;
  record_->time = now();
  record_->address = address;
  if (bytes != 0) reinterpret_cast<HeapBlockRecord*>(record_)->bytes = bytes;
}

void PendingRelease::finish(bool happened) const {
  if (record_ == nullptr) return;
  if (!happened) record_->kind = HeapRecordKind::kNothing;
  commit(*record_, position_);
}

}  // namespace oprof::opheap
