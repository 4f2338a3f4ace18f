#include "daemon/images/growing_file.h"

#include <algorithm>

#include "daemon/images/file_finder.h"
#include "daemon/images/proc_files.h"

namespace oprof {

bool GrowingFile::follow(int handle, const struct stat& status) {
  if (status.st_dev != device_ || status.st_ino != inode_) *this = {};
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (!fd_) fd_ = reopen_handle(handle);
  return static_cast<bool>(fd_);
}

void GrowingFile::read_news(const std::function<void(const Piece&)>& take) {
  constexpr std::uint64_t kPieceSize = 256 << 10;
  constexpr std::uint64_t kMostAtOnce = 256 << 20;
  constexpr std::size_t kTailSize = 256;
  struct stat status {};
  if (!fd_ || fstat(fd_.get(), &status) != 0) return;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const WallTime modified = wall_time_of(status.st_mtim);
  if (size == offset_ && modified == modified_) return;
  modified_ = modified;
  if (size < offset_ || (size == offset_ && expects_rewrites_) ||
      read_at(fd_.get(), offset_ - tail_.size(), tail_.size()) != tail_) {
    offset_ = 0;
    tail_.clear();
  }
  too_large_ = size - offset_ > kMostAtOnce;
  while (offset_ < size && !too_large_) {
    const std::string bytes = read_at(fd_.get(), offset_, std::min(size - offset_, kPieceSize));
    if (bytes.empty()) return;
    take({bytes_of(bytes), offset_ == 0, offset_ + bytes.size() == size, modified});
    offset_ += bytes.size();
    tail_ = bytes.substr(bytes.size() - std::min(bytes.size(), kTailSize));
  }
}

}  // namespace oprof
