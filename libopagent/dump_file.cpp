#include "libopagent/dump_file.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <system_error>

#include "libop/image/jitdump_records.h"

// This library's own ELF header, which the linker names.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace oprof {
namespace {

void check_call(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void write_at(int fd, std::string_view bytes, off_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(fd, bytes.data(), bytes.size(), offset);
    check_call(written >= 0);
    bytes.remove_prefix(written);
    offset += written;
  }
}

}  // namespace

DumpFile::DumpFile() : size_(sizeof(JitDumpHeader)) {
  const char* chosen = secure_getenv("JITDUMPDIR");
  directory_ = std::filesystem::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp") /
               "opagent-XXXXXX";
  check_call(mkdtemp(directory_.data()) != nullptr);
  try {
    create();
  } catch (const std::system_error&) {
    rmdir(directory_.c_str());
    throw;
  }
}

DumpFile::~DumpFile() { close(fd_); }

std::uint64_t DumpFile::now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// With the records of the present file, if there is one.
void DumpFile::create() {
  constexpr off_t kPiece = 1 << 20;
  const pid_t pid = getpid();
  const std::string path = directory_ + "/jit-" + std::to_string(pid) + ".dump";
  unlink(path.c_str());  // An earlier child may have had this pid.
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  check_call(fd >= 0);
  try {
    const JitDumpHeader header{kJitDumpMagic,  1,
                               sizeof header,  __ehdr_start.e_machine,
                               kMarkOfOpagent, static_cast<std::uint32_t>(pid),
                               now(),          0};
    write_at(fd, bytes_of_part(header), 0);
    for (off_t at = sizeof header; at < size_; at += kPiece) {
      write_at(fd, read({at, static_cast<std::size_t>(std::min(kPiece, size_ - at))}), at);
    }
    // Recorders learn of the file from this mapping, which is never used.
    check_call(mmap(nullptr, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) !=
               MAP_FAILED);
  } catch (...) {
    close(fd);
    unlink(path.c_str());
    throw;
  }
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
  owner_ = pid;
}

void DumpFile::follow_fork() {
  if (owner_ != getpid()) create();
}

DumpFile::Place DumpFile::append(std::string_view records) {
  follow_fork();
  try {
    write_at(fd_, records, size_);
  } catch (const std::system_error&) {
    check_call(ftruncate(fd_, size_) == 0);
    throw;
  }
  const Place place{size_, records.size()};
  size_ += static_cast<off_t>(records.size());
  return place;
}

std::string DumpFile::read(Place place) const {
  std::string bytes(place.size, '\0');
  errno = EIO;  // If it has been cut short.
  check_call(pread(fd_, bytes.data(), bytes.size(), place.start) ==
             static_cast<ssize_t>(place.size));
  return bytes;
}

}  // namespace oprof
