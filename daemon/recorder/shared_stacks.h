#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>

#include "daemon/recorder/sample.h"

namespace oprof {

// Holds the stacks of samples that wait. Most pages of a deep one are as they were in its thread's
// last sample, and are held once: rustc's take a seventh of the room.
class SharedStacks {
 public:
  // Whether it is worth sharing, and its address is known.
  static bool suits(const Sample& sample);
  // In place of Sample::detach(). The pages last as long as a sample has them.
  void share(Sample& sample);
  // Stacks that come later will not share with the earlier ones.
  void forget_threads() { latest_.clear(); }
  [[nodiscard]] std::size_t bytes() const { return *bytes_; }

 private:
  struct Page {
    Bytes bytes;  // Fewer at the ends of a stack.
    std::shared_ptr<const std::byte[]> owner;
  };
  using Pages = std::map<std::uint64_t, Page>;  // By address.

  void copy_unowned(Pages& pages) const;

  std::unordered_map<std::uint32_t, Pages> latest_;  // By thread.
  // Samples end on any thread, and may outlast this.
  std::shared_ptr<std::atomic<std::size_t>> bytes_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace oprof
