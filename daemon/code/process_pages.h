#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "libop/base/descriptors.h"

namespace oprof {

// Pages of a process as they were when each was first read. A page costs little more than a word,
// so this is for one short reading of many small objects.
class ProcessPages {
 public:
  explicit ProcessPages(int memory_fd) : fd_(memory_fd) {}

  // Empty unless it lies within one page that can be read. It lasts until the next call.
  std::string_view at(std::uint64_t address, std::uint64_t size) {
    const std::uint64_t offset = address % kPageBytes;
    if (size > kPageBytes - offset) return {};
    if (pages_.size() == kMostPages) pages_.clear();
    const auto [page, is_new] = pages_.try_emplace(address - offset);
    if (is_new) page->second = read_at(fd_, address - offset, kPageBytes);
    if (page->second.size() != kPageBytes) return {};
    return std::string_view(page->second).substr(offset, size);
  }

 private:
  static constexpr std::uint64_t kPageBytes = 4096;
  static constexpr std::size_t kMostPages = 2048;

  int fd_;
  std::unordered_map<std::uint64_t, std::string> pages_;
};

}  // namespace oprof
