#include "daemon/binaries/image_cache.h"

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
#include <cstdio>

#include "daemon/binaries/file_finder.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

constexpr mode_t kPublicCopy = 0444;
constexpr mode_t kPrivateCopy = 0400;

bool everybody_may(const std::string& path, mode_t permission, struct stat& status) {
  return stat(path.c_str(), &status) == 0 && (status.st_mode & permission) == permission &&
         getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) < 0;
}

mode_t mode_of_copy(const Image& image, const std::string& original_path, int fd) {
  if (image.kind == ImageKind::kVdso) return kPublicCopy;
  struct stat original {};
  struct stat status {};
  if (fstat(fd, &original) != 0 || !everybody_may(original_path, 0044, status) ||
      status.st_dev != original.st_dev || status.st_ino != original.st_ino) {
    return kPrivateCopy;
  }
  // The true path, as a link in a public directory may lead into a private one.
  for (std::string path = real_path(original_path).value_or(""); path != "/";) {
    if (path.empty()) return kPrivateCopy;
    path = parent_directory(path);
    if (!everybody_may(path, 0011, status)) return kPrivateCopy;
  }
  return kPublicCopy;
}

// The disk takes the bytes straight from the original's pages. That needs a third of the CPU time,
// and pushes nothing out of the page cache. Says how much it copied.
off_t copy_past_cache(int from, off_t start, int to, std::uint64_t size) {
  constexpr std::uint64_t kSmallestDirectCopy = 256 << 10;
  constexpr std::uint64_t kWindow = 2 << 20;  // What is mapped counts as our memory.
  constexpr std::uint64_t kLargestBlock = 4096;
  if (size < kSmallestDirectCopy || fcntl(to, F_SETFL, O_DIRECT) != 0) return 0;
  off_t done = 0;
  for (bool going = true; going;) {
    const std::size_t length = std::min(kWindow, size - size % kLargestBlock - done);
    // Only the kernel reads the mapping, so a file that shrinks gives an error and no signal.
    void* bytes = mmap(nullptr, length, PROT_READ, MAP_SHARED | MAP_POPULATE, from, start + done);
    if (bytes == MAP_FAILED) break;
    const ssize_t written = write(to, bytes, length);
    munmap(bytes, length);
    done += std::max<ssize_t>(written, 0);
    going = written == static_cast<ssize_t>(kWindow);
  }
  fcntl(to, F_SETFL, 0);
  return done;
}

void copy_binary(int from, off_t start, int to, off_t size, bool direct_io) {
  if (start == 0 && ioctl(to, FICLONE, from) == 0) return;
  const off_t end = start + size;
  // copy_file_range does not cross from one file system to another.
  for (off_t at = start + (direct_io ? copy_past_cache(from, start, to, size) : 0); at < end;) {
    const std::size_t left = end - at;
    ssize_t copied = copy_file_range(from, &at, to, nullptr, left, 0);
    if (copied < 0) copied = sendfile(to, from, &at, left);
    if (copied < 0) throw os_error("cannot write under images/");
    if (copied == 0) return;
  }
}

// Comparing costs a fraction of hashing.
bool is_copy_of(int copy, int original, std::uint64_t start, std::uint64_t size) {
  constexpr std::uint64_t kBlock = 64 << 10;
  for (std::uint64_t at = 0; at < size; at += kBlock) {
    const std::size_t length = std::min(kBlock, size - at);
    const std::string bytes = read_at(copy, at, length);
    if (bytes.size() != length || bytes != read_at(original, start + at, length)) return false;
  }
  return true;
}

UniqueFd open_image_directory(const std::string& path) {
  if (mkdir(path.c_str(), 0755) != 0 && errno != EEXIST) throw os_error("cannot create images/");
  UniqueFd directory(open(path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (directory) return directory;
  if (errno != ENOTDIR && errno != ELOOP) throw os_error("cannot open images/");
  throw Error("images/ in the session directory is a link or a file", "make it a directory");
}

}  // namespace

void ImageCache::keep(const Image& image, const Original& original) {
  const UniqueFd directory = open_image_directory(directory_);
  UniqueFd from;
  for (const std::string& name :
       {image.content_id, image.content_id + std::string(kSecondCopySuffix)}) {
    if (touch_if_verified(directory.get(), name)) return;
    if (!from) from = original.open();
    if (!from && is_out_of_descriptors(errno)) throw os_error("cannot open the file");
    const UniqueFd handle(openat(directory.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!handle && errno != ENOENT) throw os_error("cannot look into images/");
    if (!handle && !from) throw Error("the file was gone or changed before it could be copied");
    if (!handle) return write_copy(directory.get(), name, from.get(), image, original);

    struct stat status {};
    if (fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        static_cast<std::uint64_t>(status.st_size) != image.file_size) {
      continue;
    }
    const UniqueFd copy = reopen_handle(handle.get());
    if (!(from ? is_copy_of(copy.get(), from.get(), original.offset, image.file_size)
               : file_has_content_id(copy.get(), image.content_id))) {
      continue;
    }
    // The original may have been opened to everybody, or closed, since we copied it.
    const mode_t mode = status.st_mode & ALLPERMS;
    if (from && status.st_nlink == 1 && (mode == kPublicCopy || mode == kPrivateCopy)) {
      fchmod(copy.get(), mode_of_copy(image, original.path, from.get()));
    }
    return mark_verified(copy.get(), name);
  }
  throw Error("other files under images/ have the names that a copy needs", "remove them");
}

// Touching a copy tells housekeeping that samples of it are on their way.
bool ImageCache::touch_if_verified(int directory, const std::string& name) {
  struct stat status {};
  const auto look = [&] {
    return fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  };
  if (!look()) return false;
  const std::lock_guard lock(mutex_);
  const auto known = verified_.find(name);
  if (known == verified_.end() || known->second != wall_time_of(status.st_ctim)) return false;
  utimensat(directory, name.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  if (look()) known->second = wall_time_of(status.st_ctim);
  return true;
}

void ImageCache::mark_verified(int copy, const std::string& name) {
  constexpr std::size_t kMostVerified = 4096;
  futimens(copy, nullptr);
  struct stat status {};
  if (fstat(copy, &status) != 0) return;
  const std::lock_guard lock(mutex_);
  if (verified_.size() >= kMostVerified) verified_.clear();
  verified_[name] = wall_time_of(status.st_ctim);
}

void ImageCache::write_copy(int directory, const std::string& name, int from, const Image& image,
                            const Original& original) {
  reserve(directory, image.file_size);
  const std::string partial = image.content_id + "." + random_hex(4);
  const UniqueFd to(
      openat(directory, partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateCopy));
  if (!to) throw os_error("cannot write under images/");
  try {
    copy_binary(from, static_cast<off_t>(original.offset), to.get(),
                static_cast<off_t>(image.file_size), direct_io_);
    if (!original.unchanged(from)) throw Error("the file changed while it was copied");
    fchmod(to.get(), mode_of_copy(image, original.path, from));
    // Not every file system can refuse to replace. The name was free a moment ago.
    if (renameat2(directory, partial.c_str(), directory, name.c_str(), RENAME_NOREPLACE) != 0 &&
        (errno != EINVAL || renameat(directory, partial.c_str(), directory, name.c_str()) != 0)) {
      throw os_error("cannot write under images/");
    }
  } catch (const Error&) {
    unlinkat(directory, partial.c_str(), 0);
    throw;
  }
  mark_verified(to.get(), name);
}

void ImageCache::reserve(int directory, std::uint64_t bytes) {
  // Samples matter more than copies, so those never take the last of a disk.
  constexpr std::uint64_t kSpareSpace = 64 << 20;
  struct statvfs disk {};
  if (fstatvfs(directory, &disk) == 0 && disk.f_blocks != 0 &&
      std::uint64_t{disk.f_bavail} * disk.f_frsize < bytes + kSpareSpace) {
    throw Error("less than " + format_size(kSpareSpace) + " of the disk would be left",
                "make room on it");
  }
  const std::lock_guard lock(mutex_);
  // Older copies do not count: housekeeping removes them as it needs room, or they are a saved
  // session's. Else a full directory would never take a new binary again.
  if (measured_ == 0 || monotonic_now() - measured_ > 5 * kSecond) {
    measured_ = monotonic_now();
    used_ = 0;
    for (const std::string& name : list_directory(directory_)) {
      struct stat status {};
      if (is_hex_id(name.substr(0, name.find('.'))) &&
          fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
          wall_time_of(status.st_ctim) > wall_now() - kHour) {
        used_ += status.st_size;
      }
    }
  }
  if (used_ + bytes > limit_) {
    throw Error("the last hour's copies would take more than half of --max-size", "raise it");
  }
  used_ += bytes;
}

}  // namespace oprof
