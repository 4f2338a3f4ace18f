#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "libop/base/unique_fd.h"
#include "libop/model/catalog.h"

namespace oprof {

// Copies sampled binaries to DIR/images/CONTENT_ID, so that the version that ran can be annotated.
// A copy is for everybody if the original is, and else for our own user alone.
class Keeper {
 public:
  // If `unhurried`, copies wait for the disk to spare the CPU.
  Keeper(std::string directory, std::uint64_t limit, bool unhurried)
      : directory_(std::move(directory)), unhurried_(unhurried), limit_(limit) {}

  struct Original {
    std::function<UniqueFd()> open;
    std::function<bool(int fd)> unchanged;
  };
  // False if there is no room under the limit. Throws Error if the copy cannot be written.
  bool keep(const Image& image, const Original& original);
  void set_limit(std::uint64_t bytes) { limit_ = bytes; }

 private:
  bool reserve(std::uint64_t bytes);

  const std::string directory_;
  const bool unhurried_;
  std::atomic<std::uint64_t> limit_;
  std::mutex mutex_;
  std::uint64_t used_ = 0;
  Nanoseconds measured_ = 0;  // Others remove copies, so `used_` goes stale.
};

}  // namespace oprof
