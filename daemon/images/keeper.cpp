#include "daemon/images/keeper.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>

#include "daemon/images/proc_files.h"
#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

bool everybody_may(const std::string& path, mode_t permission, struct stat& status) {
  return stat(path.c_str(), &status) == 0 && (status.st_mode & permission) == permission &&
         getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) < 0;
}

bool is_public_binary(const Image& image, int fd) {
  if (image.kind == ImageKind::kVdso) return true;
  struct stat original {};
  struct stat status {};
  if (fstat(fd, &original) != 0 || !everybody_may(image.path, 0044, status) ||
      status.st_dev != original.st_dev || status.st_ino != original.st_ino) {
    return false;
  }
  for (std::string path = image.path; path.size() > 1;) {
    path = parent_directory(path);
    if (!everybody_may(path, 0011, status)) return false;
  }
  return true;
}

// The disk takes the bytes straight from the original's pages. That needs a third of the CPU time,
// and pushes nothing out of the page cache. Says how much it copied.
off_t copy_past_cache(int from, int to, std::uint64_t size) {
  constexpr std::uint64_t kSmallestDirectCopy = 256 << 10;
  constexpr std::uint64_t kWindow = 2 << 20;  // What is mapped counts as our memory.
  constexpr std::uint64_t kLargestBlock = 4096;
  if (size < kSmallestDirectCopy || fcntl(to, F_SETFL, O_DIRECT) != 0) return 0;
  off_t done = 0;
  for (bool going = true; going;) {
    const std::size_t length = std::min(kWindow, size - size % kLargestBlock - done);
    // Only the kernel reads the mapping, so a file that shrinks gives an error and no signal.
    void* bytes = mmap(nullptr, length, PROT_READ, MAP_SHARED | MAP_POPULATE, from, done);
    if (bytes == MAP_FAILED) break;
    const ssize_t written = write(to, bytes, length);
    munmap(bytes, length);
    done += std::max<ssize_t>(written, 0);
    going = written == static_cast<ssize_t>(kWindow);
  }
  fcntl(to, F_SETFL, 0);
  return done;
}

void copy_binary(int from, int to, std::uint64_t size, const std::string& name, bool unhurried) {
  if (ioctl(to, FICLONE, from) == 0) return;
  // copy_file_range does not cross from one file system to another.
  for (off_t done = unhurried ? copy_past_cache(from, to, size) : 0;
       static_cast<std::uint64_t>(done) < size;) {
    const std::size_t left = size - done;
    ssize_t copied = copy_file_range(from, &done, to, nullptr, left, 0);
    if (copied < 0) copied = sendfile(to, from, &done, left);
    if (copied < 0) throw os_error("cannot keep a copy of " + name);
    if (copied == 0) return;
  }
}

}  // namespace

bool Keeper::keep(const Image& image, const Original& original) {
  const std::string path = directory_ + "/" + image.content_id;
  struct stat kept {};
  // Touching it tells housekeeping that samples of it are on their way.
  const bool present = lstat(path.c_str(), &kept) == 0 && S_ISREG(kept.st_mode) &&
                       static_cast<std::uint64_t>(kept.st_size) == image.file_size &&
                       utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
  if (present) return true;

  const UniqueFd from = original.open();
  if (!from) return true;
  if (mkdir(directory_.c_str(), 0755) != 0 && errno != EEXIST) {
    throw os_error("cannot create " + directory_);
  }
  if (!reserve(image.file_size)) return false;

  const std::string partial = path + "." + random_hex(4);
  const UniqueFd to(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
  if (!to) throw os_error("cannot keep a copy of " + image.path);
  try {
    copy_binary(from.get(), to.get(), image.file_size, image.path, unhurried_);
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
  if (is_public_binary(image, from.get())) fchmod(to.get(), 0444);
  if (!original.unchanged(from.get()) || rename(partial.c_str(), path.c_str()) != 0) {
    unlink(partial.c_str());
  }
  return true;
}

bool Keeper::reserve(std::uint64_t bytes) {
  // Samples matter more than copies, so those never take the last of a disk.
  constexpr std::uint64_t kSpareSpace = 64 << 20;
  struct statvfs disk {};
  if (statvfs(directory_.c_str(), &disk) == 0 && disk.f_blocks != 0 &&
      std::uint64_t{disk.f_bavail} * disk.f_frsize < bytes + kSpareSpace) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (measured_ == 0 || monotonic_now() - measured_ > 5 * kSecond) {
    measured_ = monotonic_now();
    used_ = 0;
    for (const std::string& name : list_directory(directory_)) {
      struct stat status {};
      if (lstat((directory_ + "/" + name).c_str(), &status) == 0) used_ += status.st_size;
    }
  }
  if (used_ + bytes > limit_) return false;
  used_ += bytes;
  return true;
}

}  // namespace oprof
