#include "daemon/runtimes/jit/growing_file.h"

#include <algorithm>

#include "daemon/binaries/file_finder.h"
#include "libop/base/descriptors.h"

namespace oprof {

bool GrowingFile::follow(int handle, const struct stat& status) {
  if (status.st_dev != device_ || status.st_ino != inode_) *this = {};
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (!fd_) fd_ = reopen_handle(handle);
  return static_cast<bool>(fd_);
}

void GrowingFile::read_news(const Take& take) {
  constexpr std::uint64_t kPieceSize = 1 << 20;
  constexpr std::uint64_t kMostAtOnce = 256 << 20;
  constexpr std::uint64_t kTailSize = 256;
  struct stat status {};
  if (!fd_ || fstat(fd_.get(), &status) != 0) return;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const WallTime modified = wall_time_of(status.st_mtim);
  if (size == size_ && modified == modified_) return;
  if (size < size_ || (size == size_ && expects_rewrites_) ||
      read_at(fd_.get(), size_ - tail_.size(), tail_.size()) != tail_) {
    next_entry_ = 0;
  }
  size_ = size;
  modified_ = modified;
  tail_ = read_at(fd_.get(), size - std::min(size, kTailSize), std::min(size, kTailSize));

  too_large_ = size - std::min(next_entry_, size) > kMostAtOnce;
  for (bool last = too_large_; !last && next_entry_ < size;) {
    const std::uint64_t to = std::min(size, next_entry_ + kPieceSize);
    last = to == size;
    const std::optional<std::uint64_t> next = take({next_entry_, to, last, modified});
    if (!next) {
      modified_ = 0;  // So that the next call tries again.
      return;
    }
    // A whole piece without the end of an entry holds none.
    next_entry_ = *next > next_entry_ || last ? *next : to;
  }
}

}  // namespace oprof
