#include "libop/base/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <utility>

#include "libop/base/console.h"
#include "libop/base/error.h"

namespace oprof {

// One mapping, for the signal handler. That can take no lock, so these are reused but never freed.
struct MappedFile::Guard {
  std::atomic<std::byte*> start = nullptr;
  std::atomic<std::size_t> size = 0;  // 0 while it is free.
  std::atomic<bool> faulted = false;
  Guard* next = nullptr;
};

namespace {

std::atomic<MappedFile::Guard*> first_guard = nullptr;
struct sigaction earlier_bus_action {};

void replace_lost_pages(int, siginfo_t* fault, void*) {
  for (MappedFile::Guard* guard = first_guard; guard != nullptr; guard = guard->next) {
    const std::size_t size = guard->size;
    std::byte* start = guard->start;
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(fault->si_addr) - reinterpret_cast<std::uintptr_t>(start);
    if (fault->si_code <= 0 || offset >= size) continue;
    guard->faulted = true;
    const std::size_t kept = offset - offset % static_cast<std::size_t>(getpagesize());
    if (mmap(start + kept, size - kept, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED) {
      return;
    }
  }
  sigaction(SIGBUS, &earlier_bus_action, nullptr);
  static_cast<void>(raise(SIGBUS));
}

MappedFile::Guard* guard_mapping(void* start, std::size_t size) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction ours {};
  ours.sa_sigaction = replace_lost_pages;
  ours.sa_flags = SA_SIGINFO;
  struct sigaction before {};
  sigaction(SIGBUS, &ours, &before);
  if (before.sa_sigaction != replace_lost_pages) earlier_bus_action = before;

  MappedFile::Guard* guard = first_guard;
  while (guard != nullptr && guard->size != 0) guard = guard->next;
  if (guard == nullptr) first_guard = guard = new MappedFile::Guard{.next = first_guard};
  guard->faulted = false;
  guard->start = static_cast<std::byte*>(start);
  guard->size = size;
  return guard;
}

}  // namespace

MappedFile::MappedFile(int fd, std::string path) : path_(std::move(path)) {
  // FUSE tells a status only to the user who mounted it, which the recorder's helper is not.
  if (::fstat(fd, &status_) != 0) status_.st_size = ::lseek(fd, 0, SEEK_END);
  if (status_.st_size < 0) throw os_error("cannot read " + path_);
  const auto size = static_cast<std::size_t>(status_.st_size);
  // The kernel writes uprobes' breakpoints into private mappings. FUSE may allow no other kind.
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (start == MAP_FAILED) {
    const int errnum = errno;
    throw os_error("cannot map " + path_, errnum);
  }
  bytes_ = {static_cast<const std::byte*>(start), size};
  guard_ = guard_mapping(start, size);
}

MappedFile::~MappedFile() {
  if (has_changed()) {
    warn(path_ +
         " changed while it was read, so names, lines or code from it may be missing or "
         "wrong; run the command again");
  }
  guard_->size = 0;
  ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

bool MappedFile::has_changed() const {
  struct stat now {};
  const bool in_place = ::stat(path_.c_str(), &now) == 0 && now.st_dev == status_.st_dev &&
                        now.st_ino == status_.st_ino;
  // The copies that the daemon keeps are read-only, and it touches them.
  const bool written =
      (now.st_mode & 0222) != 0 && (now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
                                    now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec);
  return guard_->faulted || (in_place && (written || now.st_size != status_.st_size));
}

}  // namespace oprof
