// A block lies in its bucket of the first table that had room there. Each table is four times the
// last, so the set grows without moving anything, and needs no lock.
#include "libopheap/sampled_blocks.h"

#include "libopheap/system.h"

namespace oprof::opheap {
namespace {

struct Bucket {
  std::uintptr_t slots[8];
};

constexpr unsigned kTables = 9;
Bucket* tables[kTables];

constexpr unsigned bits_of(unsigned table) { return 8 + 2 * table; }

Bucket& bucket_of(unsigned table, std::uintptr_t address) {
  return load(tables[table])[address * 0x9e3779b97f4a7c15 >> (64 - bits_of(table))];
}

bool make_table(unsigned table) {
  if (load(tables[table]) != nullptr) return true;
  const std::size_t size = sizeof(Bucket) << bits_of(table);
  auto* fresh = static_cast<Bucket*>(map_memory(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS));
  if (fresh == nullptr) return false;
  if (!replace<Bucket*>(tables[table], nullptr, fresh)) syscall(SYS_munmap, fresh, size);
  return true;
}

bool replace_in(Bucket& bucket, std::uintptr_t old, std::uintptr_t fresh) {
  for (std::uintptr_t& slot : bucket.slots) {
    if (load(slot) == old && replace(slot, old, fresh)) return true;
  }
  return false;
}

}  // namespace

std::uint16_t sampled_by_hash[1 << 16];

void suspect_every_block() {
  for (std::uint16_t& counter : sampled_by_hash) counter = 1;
}

bool add_sampled(std::uintptr_t address) {
  for (unsigned table = 0; table < kTables && make_table(table); ++table) {
    if (!replace_in(bucket_of(table, address), 0, address)) continue;
    __atomic_add_fetch(&counter_of(address), 1, __ATOMIC_RELAXED);
    return true;
  }
  return false;
}

bool remove_sampled(std::uintptr_t address) {
  if (load(counter_of(address)) == 0) return false;
  for (unsigned table = 0; table < kTables && load(tables[table]) != nullptr; ++table) {
    if (!replace_in(bucket_of(table, address), address, 0)) continue;
    __atomic_sub_fetch(&counter_of(address), 1, __ATOMIC_RELAXED);
    return true;
  }
  return false;
}

}  // namespace oprof::opheap
