#include "daemon/binaries/image_cache.h"

#include <fcntl.h>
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
#include "libop/image/packed_copy.h"

namespace oprof {
namespace {

constexpr mode_t kPublicCopy = 0644;
constexpr mode_t kPrivateCopy = 0600;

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

UniqueFd open_image_directory(const std::string& path) {
  if (mkdir(path.c_str(), 0755) != 0 && errno != EEXIST) throw os_error("cannot create images/");
  UniqueFd directory(open(path.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (directory) return directory;
  if (errno != ENOTDIR && errno != ELOOP) throw os_error("cannot open images/");
  throw Error("images/ in the session directory is a link or a file", "make it a directory");
}

}  // namespace

// The original, which is opened only if it must be read.
class ImageCache::Source {
 public:
  Source(const Image& image, const Original& original) : image_(image), original_(original) {}

  int fd() {
    if (!fd_) fd_ = original_.open();
    if (fd_) return fd_.get();
    if (is_out_of_descriptors(errno)) throw os_error("cannot open the file");
    throw Error("the file was gone or changed before it could be copied");
  }
  std::string read(AddressRange range) {
    return read_at(fd(), original_.offset + range.start, range.end - range.start);
  }
  void check_unchanged() {
    if (!original_.unchanged(fd())) throw Error("the file changed while it was copied");
  }
  mode_t mode() { return mode_of_copy(image_, original_.path, fd()); }

 private:
  const Image& image_;
  const Original& original_;
  UniqueFd fd_;
};

FileRanges ImageCache::keep(const Image& image, const Original& original,
                            std::span<const FileRanges> wanted) {
  std::unique_lock lock(mutex_);
  none_being_kept_.wait(lock, [&] { return being_kept_.insert(image.content_id).second; });
  lock.unlock();
  const std::shared_ptr<void> done(this, [&](void*) {
    const std::lock_guard later_lock(mutex_);
    being_kept_.erase(image.content_id);
    none_being_kept_.notify_all();
  });

  const UniqueFd directory = open_image_directory(directory_);
  Source source(image, original);
  for (const std::string_view suffix : kPackedCopySuffixes) {
    const std::string name = image.content_id + std::string(suffix);
    const UniqueFd handle(openat(directory.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!handle && errno != ENOENT) throw os_error("cannot look into images/");
    if (!handle) return create(directory.get(), name, source, wanted);
    struct stat status {};
    if (fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const UniqueFd copy(open(handle_path(handle.get()).c_str(), O_RDWR | O_CLOEXEC));
    std::optional<Verified> holds = copy ? verify(copy.get(), name, source) : std::nullopt;
    if (!holds) continue;
    const auto is_held = [&](const FileRanges& set) { return without(set, holds->ranges).empty(); };
    // Its other name is not ours.
    if (status.st_nlink != 1 && !std::ranges::all_of(wanted, is_held)) continue;
    for (const FileRanges& set : wanted) append(directory.get(), copy.get(), source, set, *holds);
    mark_verified(copy.get(), name, *holds);
    return std::move(holds->ranges);
  }
  throw Error("other files under images/ have the names that a copy needs", "remove them");
}

// Nothing if it is no copy of the original. One that a kill has cut short counts up to there.
std::optional<ImageCache::Verified> ImageCache::verify(int copy, const std::string& name,
                                                       Source& source) {
  struct stat status {};
  if (fstat(copy, &status) != 0) return std::nullopt;
  std::unique_lock lock(mutex_);
  const auto known = verified_.find(name);
  if (known != verified_.end() && known->second.changed == wall_time_of(status.st_ctim)) {
    return known->second;
  }
  lock.unlock();

  Verified holds;
  bool agrees = true;
  holds.size = unpack_ranges(copy, [&](std::uint64_t offset, Bytes bytes) {
    holds.ranges.push_back({offset, offset + bytes.size()});
    return agrees = source.read(holds.ranges.back()) == text_of(bytes);
  });
  if (!agrees) source.check_unchanged();
  if (!agrees || holds.size == 0) return std::nullopt;
  holds.ranges = joined(std::move(holds.ranges));
  // The original may have been opened to everybody, or closed, since we copied it.
  const mode_t mode = status.st_mode & ALLPERMS;
  if (status.st_nlink == 1 && (mode == kPublicCopy || mode == kPrivateCopy)) {
    fchmod(copy, source.mode());
  }
  return holds;
}

// Touching a copy tells housekeeping that samples of it are on their way.
void ImageCache::mark_verified(int copy, const std::string& name, Verified verified) {
  constexpr std::size_t kMostVerified = 4096;
  futimens(copy, nullptr);
  struct stat status {};
  if (fstat(copy, &status) != 0) return;
  verified.changed = wall_time_of(status.st_ctim);
  const std::lock_guard lock(mutex_);
  if (verified_.size() >= kMostVerified) verified_.clear();
  verified_[name] = std::move(verified);
}

FileRanges ImageCache::create(int directory, const std::string& name, Source& source,
                              std::span<const FileRanges> wanted) {
  const mode_t mode = source.mode();
  const std::string draft = name.substr(0, name.find('.')) + "." + random_hex(4);
  const UniqueFd copy(
      openat(directory, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateCopy));
  if (!copy) throw os_error("cannot write under images/");
  Verified holds;
  try {
    for (const FileRanges& set : wanted) append(directory, copy.get(), source, set, holds);
    fchmod(copy.get(), mode);
    // Not every file system can refuse to replace. The name was free a moment ago.
    if (renameat2(directory, draft.c_str(), directory, name.c_str(), RENAME_NOREPLACE) != 0 &&
        (errno != EINVAL || renameat(directory, draft.c_str(), directory, name.c_str()) != 0)) {
      throw os_error("cannot write under images/");
    }
  } catch (const Error&) {
    unlinkat(directory, draft.c_str(), 0);
    throw;
  }
  mark_verified(copy.get(), name, holds);
  return std::move(holds.ranges);
}

void ImageCache::append(int directory, int copy, Source& source, const FileRanges& wanted,
                        Verified& holds) {
  const FileRanges ranges = without(wanted, holds.ranges);
  if (ranges.empty()) return;
  // A new copy is left alone: ext4 would write one that was cut to nothing out as it is closed.
  const auto end = static_cast<off_t>(holds.size);
  if (end != 0 && (ftruncate(copy, end) != 0 || lseek(copy, end, SEEK_SET) < 0)) {
    throw os_error("cannot write under images/");
  }
  pack_ranges(
      ranges,
      [&](AddressRange range, std::string& bytes) {
        const std::string read = source.read(range);
        if (read.size() != range.end - range.start) throw Error("the file could not be read");
        bytes += read;
      },
      [&](std::string_view piece) {
        source.check_unchanged();
        reserve(directory, piece.size());
        write_all(copy, piece, "a copy under images/");
        holds.size += piece.size();
      });
  holds.ranges = united(std::move(holds.ranges), ranges);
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
