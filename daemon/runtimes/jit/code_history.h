// A JVM's map lists the code as it is when the map is written, but the JVM reuses the memory of
// methods that it has dropped. So the bytes around sampled addresses are read from the process now
// and then, and a line of the map names a sample only if no other code came between the two.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "libop/base/time.h"
#include "libop/image/jit_symbols.h"

namespace oprof {

// When one process replaced its generated code. Safe on any thread.
class CodeHistory {
 public:
  // Starts to watch the code at a sample's address. Gives a number that is the same for samples
  // between which nothing near it was replaced.
  std::uint64_t watch(std::uint64_t address, Nanoseconds time);
  // Of the first sample that was watched, or 0.
  [[nodiscard]] Nanoseconds first_sampled() const;
  [[nodiscard]] bool has_unread() const;

  // Reads new code, and all the rest if it is due or a map was written since. That takes under
  // 0.5% of a CPU. Can hang. False if the process's memory is closed to us.
  bool compare(std::uint32_t pid, Nanoseconds map_written);

  // Whether the symbol's code was the same at the sample's time as when it was listed.
  [[nodiscard]] bool vouches_for(const JitSymbol& symbol, std::uint64_t address,
                                 Nanoseconds time) const;

 private:
  struct Block {
    std::string bytes;  // With a margin on each side. Empty until it is read.
    Nanoseconds read_at = 0;
    Nanoseconds last_sampled = 0;
  };
  struct Change {
    std::uint32_t words = 0;  // A bit for each 8 bytes of the block.
    Nanoseconds after = 0;
    Nanoseconds by = 0;
  };

  std::vector<std::uint64_t> take_due_blocks(Nanoseconds now, Nanoseconds map_written);
  void add_change(std::uint64_t block, Change change, Nanoseconds map_written);

  mutable std::mutex mutex_;
  // By address.
  std::unordered_map<std::uint64_t, Block> blocks_;
  std::map<std::uint64_t, std::vector<Change>> changes_;  // Oldest first.
  std::vector<std::uint64_t> unread_;
  Nanoseconds first_sampled_ = 0;
  Nanoseconds compared_at_ = 0;
  Nanoseconds incomplete_until_ = 0;  // The latest sample whose code there was no room to watch.
};

}  // namespace oprof
