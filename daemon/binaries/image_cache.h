#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>

#include "libop/base/unique_fd.h"
#include "libop/model/catalog.h"

namespace oprof {

// Copies sampled binaries to DIR/images/CONTENT_ID, so that the version that ran can be annotated.
// A copy is for everybody if the original is, and else for our own user alone. Nothing that is
// there already is replaced, or taken for a copy because of its name.
class ImageCache {
 public:
  // With `direct_io`, a copy bypasses the page cache: slower, but it takes less CPU.
  ImageCache(std::string directory, std::uint64_t limit, bool direct_io)
      : directory_(std::move(directory)), direct_io_(direct_io), limit_(limit) {}

  struct Original {
    std::string path;
    std::uint64_t offset = 0;  // Of the binary in that file.
    std::function<UniqueFd()> open;
    std::function<bool(int fd)> unchanged;
  };
  // Throws Error with the reason why there is no copy. That does not name the binary.
  void keep(const Image& image, const Original& original);
  void set_limit(std::uint64_t bytes) { limit_ = bytes; }

 private:
  bool touch_if_verified(int directory, const std::string& name);
  void mark_verified(int copy, const std::string& name);
  void write_copy(int directory, const std::string& name, int from, const Image& image,
                  const Original& original);
  void reserve(int directory, std::uint64_t bytes);

  const std::string directory_;
  const bool direct_io_;
  std::atomic<std::uint64_t> limit_;
  std::mutex mutex_;
  // When each copy that is known to be right last changed. By name.
  std::unordered_map<std::string, WallTime> verified_;
  std::uint64_t used_ = 0;
  Nanoseconds measured_ = 0;  // Others remove copies, so `used_` goes stale.
};

}  // namespace oprof
