// The process's ring, and its way to a recorder. Every call keeps errno.
#pragma once

#include <cstdint>

#include "libopheap/protocol.h"

namespace oprof::opheap {

// Reads the environment, and looks for a recorder. Gives the interval, or 0 if nothing can be
// recorded. The rest does nothing before this.
std::uint64_t open_channel();
// From now on, samples pass the uprobe at kHeapScriptHook, which other programs are spared.
void expect_scripts();

// False if it was not recorded, and so needs no free.
bool send_block(HeapRecordKind kind, std::uintptr_t address, std::uint64_t bytes,
                const HeapCall& call);
void count_lost_allocation();

// Takes its place in the ring before the memory is freed, since another thread may get it at once.
class PendingRelease {
 public:
  // Of a block, or with `bytes` of a mapped range. An address of 0 is nothing.
  explicit PendingRelease(std::uintptr_t address, std::uint64_t bytes = 0);
  void finish(bool happened) const;

 private:
  HeapRecord* record_ = nullptr;
  std::uint64_t position_ = 0;
};

}  // namespace oprof::opheap
