#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// A file that a runtime keeps adding to, and may truncate and write again.
class GrowingFile {
 public:
  // Takes a regular file's O_PATH handle. Nothing changes if it is the file being followed.
  // On failure, see errno.
  bool follow(int handle, const struct stat& status);
  // The next follow() of the same file goes on from here.
  void close() { fd_.reset(); }
  // From now on, a write that leaves the size as it was means new content.
  void expect_rewrites() { expects_rewrites_ = true; }
  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] bool too_large() const { return too_large_; }

  struct Piece {
    std::uint64_t from = 0;  // 0 again once the file has been rewritten.
    std::uint64_t to = 0;
    bool last = false;      // So far.
    WallTime modified = 0;  // When its last byte so far was written.
  };
  // Says where the first entry that it could not read whole starts. Nothing if it failed.
  using Take = std::function<std::optional<std::uint64_t>(const Piece&)>;
  // Gives what was added since the last call.
  void read_news(const Take& take);

 private:
  UniqueFd fd_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  std::uint64_t next_entry_ = 0;
  std::uint64_t size_ = 0;  // When it was last looked at.
  WallTime modified_ = 0;
  std::string tail_;  // Its last bytes then, by which a rewrite is noticed.
  bool too_large_ = false;
  bool expects_rewrites_ = false;
};

}  // namespace oprof
