#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "libop/base/prefetch.h"

namespace oprof {

inline std::uint64_t mix_hash(std::uint64_t a, std::uint64_t b = 0) {
  const std::uint64_t mixed = (a ^ (b * 0xc2b2ae3d27d4eb4fULL)) * 0x9e3779b97f4a7c15ULL;
  return (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93ULL;
}

// A hash index over rows that the caller keeps in a vector. It holds only row numbers, so a
// stack node or a location is stored once and costs 8 bytes a slot here, with no allocation.
class IdIndex {
 public:
  // The id under `hash` for which matches(id) holds; else `fresh_id`, which is added.
  template <typename Matches>
  std::uint32_t find_or_add(std::uint64_t hash, std::uint32_t fresh_id, Matches matches) {
    if (used_ * 4 >= slots_.size() * 3) grow();
    const std::uint32_t tag = tag_of(hash);
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t at = tag & mask;; at = (at + 1) & mask) {
      Slot& slot = slots_[at];
      if (slot.id == kEmpty) {
        slot = {tag, fresh_id};
        ++used_;
        return fresh_id;
      }
      if (slot.tag == tag && matches(slot.id)) return slot.id;
    }
  }

  // The position of the row equal to `row`, appended if there was none.
  template <typename Row>
  std::uint32_t intern(std::vector<Row>& rows, const Row& row, std::uint64_t hash) {
    const auto fresh = static_cast<std::uint32_t>(rows.size());
    const std::uint32_t id =
        find_or_add(hash, fresh, [&](std::uint32_t known) { return rows[known] == row; });
    if (id == fresh) rows.push_back(row);
    return id;
  }

  // A look-up misses the cache at its slot and then at its row. Doing each step for a few dozen
  // hashes before the next lets those waits overlap.
  void prefetch_slot(std::uint64_t hash) const {
    if (!slots_.empty()) prefetch(&slots_[tag_of(hash) & (slots_.size() - 1)]);
  }
  template <typename Row>
  void prefetch_row(const std::vector<Row>& rows, std::uint64_t hash) const {
    if (slots_.empty()) return;
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t at = tag_of(hash) & mask; slots_[at].id != kEmpty; at = (at + 1) & mask) {
      if (slots_[at].tag == tag_of(hash)) return prefetch_object(rows[slots_[at].id]);
    }
  }

  void clear() {
    slots_.assign(slots_.size(), {});
    used_ = 0;
  }

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t id = kEmpty;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash >> 32); }

  void grow() {
    std::vector<Slot> larger(slots_.empty() ? 64 : slots_.size() * 2);
    const std::size_t mask = larger.size() - 1;
    for (const Slot& slot : slots_) {
      if (slot.id == kEmpty) continue;
      std::size_t at = slot.tag & mask;
      while (larger[at].id != kEmpty) at = (at + 1) & mask;
      larger[at] = slot;
    }
    slots_.swap(larger);
  }

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace oprof
