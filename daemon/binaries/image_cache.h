#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "libop/base/unique_fd.h"
#include "libop/image/file_ranges.h"
#include "libop/model/catalog.h"

namespace oprof {

// Keeps sampled binaries, or parts of them, in DIR/images/CONTENT_ID.zst, so that the version that
// ran can be annotated. A copy is for everybody if the original is, and else for our own user
// alone. Nothing that is there already is replaced, or taken for a copy because of its name.
class ImageCache {
 public:
  ImageCache(std::string directory, std::uint64_t limit)
      : directory_(std::move(directory)), limit_(limit) {}

  struct Original {
    std::string path;
    std::uint64_t offset = 0;  // Of the binary in that file.
    std::function<UniqueFd()> open;
    std::function<bool(int fd)> unchanged;
  };
  // Sees to it that the copy holds each of these sets of joined ranges of the binary, and gives
  // all that it holds. A copy that is cut short holds nothing of a set unless it holds all of those
  // before. Throws Error with the reason why it is not kept. That does not name the binary.
  FileRanges keep(const Image& image, const Original& original, std::span<const FileRanges> wanted);

  void set_limit(std::uint64_t bytes) { limit_ = bytes; }

 private:
  // What a copy is known to hold.
  struct Verified {
    WallTime changed = 0;
    std::uint64_t size = 0;
    FileRanges ranges;
  };
  class Source;

  std::optional<Verified> verify(int copy, const std::string& name, Source& source);
  void mark_verified(int copy, const std::string& name, Verified verified);
  FileRanges create(int directory, const std::string& name, Source& source,
                    std::span<const FileRanges> wanted);
  void append(int directory, int copy, Source& source, const FileRanges& wanted, Verified& holds);
  void reserve(int directory, std::uint64_t bytes);

  const std::string directory_;
  std::atomic<std::uint64_t> limit_;
  std::mutex mutex_;
  std::condition_variable none_being_kept_;
  std::set<std::string> being_kept_;  // By content id. Two paths may hold one binary.
  std::unordered_map<std::string, Verified> verified_;  // By name.
  std::uint64_t used_ = 0;
  Nanoseconds measured_ = 0;  // Others remove copies, so `used_` goes stale.
};

}  // namespace oprof
