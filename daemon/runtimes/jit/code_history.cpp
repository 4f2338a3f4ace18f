#include "daemon/runtimes/jit/code_history.h"

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <utility>

#include "daemon/code/proc_files.h"
#include "daemon/runtimes/jit/code_patches.h"
#include "libop/base/descriptors.h"

namespace oprof {
namespace {

constexpr std::uint64_t kBlockSize = 256;
constexpr std::uint64_t kWordSize = 8;
constexpr std::size_t kMostBlocks = 1 << 15;

// The words of `block` that lie in the range.
std::uint32_t words_in(std::uint64_t block, std::uint64_t start, std::uint64_t end) {
  const std::uint64_t first = (std::max(start, block) - block) / kWordSize;
  const std::uint64_t last = (std::min(end - block, kBlockSize) - 1) / kWordSize;
  return static_cast<std::uint32_t>((std::uint64_t{2} << last) - (std::uint64_t{1} << first));
}

// An instruction may reach into the block from either side. The next page need not be mapped.
std::string read_block(int memory, std::uint64_t block) {
  std::string bytes = read_at(memory, block - kPatchMargin, kBlockSize + 2 * kPatchMargin);
  if (bytes.empty()) {
    bytes = std::string(kPatchMargin, '\0') + read_at(memory, block, kBlockSize + kPatchMargin);
  }
  bytes.resize(bytes.size() < kPatchMargin + kBlockSize ? 0 : kBlockSize + 2 * kPatchMargin);
  return bytes;
}

std::uint32_t replaced_words(std::string_view before, std::string_view after) {
  if (before.empty() || before == after) return 0;
  const auto is_blank = [&](std::size_t from) {
    return before.substr(from, kWordSize).find_first_not_of('\0') == std::string_view::npos;
  };
  std::uint32_t words = 0;
  for (std::size_t offset = 0; offset < kBlockSize; ++offset) {
    const std::size_t at = kPatchMargin + offset;
    if (before[at] == after[at]) continue;
    // New code may begin in the word in which the last ended.
    const bool was_unused = is_blank(at - offset % kWordSize) || is_blank(at);
    if (!was_unused && !is_code_patch(bytes_of(before), bytes_of(after), at)) {
      words |= 1U << (offset / kWordSize);
    }
  }
  return words;
}

}  // namespace

std::uint64_t CodeHistory::watch(std::uint64_t address, Nanoseconds time) {
  const std::uint64_t block = address - address % kBlockSize;
  const std::lock_guard lock(mutex_);
  if (first_sampled_ == 0) first_sampled_ = time;
  auto known = blocks_.find(block);
  if (known == blocks_.end()) {
    if (blocks_.size() == kMostBlocks) {
      incomplete_until_ = std::max(incomplete_until_, time);
      return 0;
    }
    known = blocks_.emplace(block, Block{}).first;
    unread_.push_back(block);
  }
  known->second.last_sampled = time;
  Nanoseconds since = 0;
  if (const auto changed = changes_.find(block); changed != changes_.end()) {
    for (const Change& change : changed->second) since = change.by <= time ? change.by : since;
  }
  return since;
}

Nanoseconds CodeHistory::first_sampled() const {
  const std::lock_guard lock(mutex_);
  return first_sampled_;
}

bool CodeHistory::has_unread() const {
  const std::lock_guard lock(mutex_);
  return !unread_.empty();
}

std::vector<std::uint64_t> CodeHistory::take_due_blocks(Nanoseconds now, Nanoseconds map_written) {
  constexpr Nanoseconds kIntervalPerBlock = 400 * kMicrosecond;  // Reading one takes about 2 µs.
  const std::lock_guard lock(mutex_);
  std::vector<std::uint64_t> due = std::exchange(unread_, {});
  if (map_written <= compared_at_ && now - compared_at_ < kIntervalPerBlock * std::ssize(blocks_)) {
    return due;
  }
  compared_at_ = now;
  due.clear();
  std::erase_if(blocks_, [&](const auto& entry) {
    const auto& [address, block] = entry;
    if (now - block.last_sampled < kHour) {
      due.push_back(address);
      return false;
    }
    incomplete_until_ = std::max(incomplete_until_, block.last_sampled);
    changes_.erase(address);
    return true;
  });
  return due;
}

bool CodeHistory::compare(std::uint32_t pid, Nanoseconds map_written) {
  const std::vector<std::uint64_t> due = take_due_blocks(monotonic_now(), map_written);
  if (due.empty()) return true;
  const UniqueFd memory = open_process_memory(pid);
  if (!memory) return errno != EACCES && errno != EPERM;
  for (const std::uint64_t address : due) {
    const Nanoseconds began = monotonic_now();
    std::string bytes = read_block(memory.get(), address);
    if (bytes.empty()) continue;
    const std::lock_guard lock(mutex_);
    Block& block = blocks_[address];
    if (const std::uint32_t words = replaced_words(block.bytes, bytes); words != 0) {
      add_change(address, {words, block.read_at, monotonic_now()}, map_written);
    }
    block.bytes = std::move(bytes);
    block.read_at = began;
  }
  return true;
}

// Between two maps, only a word's last change matters.
void CodeHistory::add_change(std::uint64_t block, Change change, Nanoseconds map_written) {
  constexpr std::size_t kMostChanges = 16;
  std::vector<Change>& changes = changes_[block];
  for (Change& earlier : changes) {
    if (earlier.after > map_written) earlier.words &= ~change.words;
  }
  std::erase_if(changes, [](const Change& earlier) { return earlier.words == 0; });
  if (changes.size() == kMostChanges) {
    changes[1] = {changes[0].words | changes[1].words, changes[0].after, changes[1].by};
    changes.erase(changes.begin());
  }
  changes.push_back(change);
}

bool CodeHistory::vouches_for(const JitSymbol& symbol, std::uint64_t address,
                              Nanoseconds time) const {
  const auto [from, to] = std::minmax(time, symbol.listed);
  const std::uint64_t end = symbol.start + symbol.size;
  const std::lock_guard lock(mutex_);
  if (time <= incomplete_until_ && !blocks_.contains(address - address % kBlockSize)) return false;
  for (auto block = changes_.lower_bound(symbol.start - symbol.start % kBlockSize);
       block != changes_.end() && block->first < end; ++block) {
    const std::uint32_t words = words_in(block->first, symbol.start, end);
    for (const Change& change : block->second) {
      if ((change.words & words) != 0 && change.by > from && change.after < to) return false;
    }
  }
  return true;
}

}  // namespace oprof
