#include "libop/base/id_cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <span>
#include <utility>

namespace oprof {
namespace {

constexpr std::size_t kSmallCacheBytes = 128 << 10;
constexpr std::size_t kFullCacheBytes = 2 << 20;

}  // namespace

void IdCache::Unmap::operator()(Bucket* buckets) const { munmap(buckets, bytes); }

IdCache::IdCache() { allocate(kSmallCacheBytes); }

void IdCache::allocate(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  // Look-ups land anywhere, so with small pages each would miss the TLB too.
  madvise(memory, bytes, MADV_HUGEPAGE);
  buckets_ = {static_cast<Bucket*>(memory), Unmap{bytes}};
  mask_ = bytes / sizeof(Bucket) - 1;
  grows_at_ = bytes < kFullCacheBytes ? (mask_ + 1) * kWays * 5 / 8 : 0;
  clear();  // A page that is read before it is written would fault twice.
}

void IdCache::grow() {
  const auto old = std::move(buckets_);
  const std::span<const Bucket> old_buckets(old.get(), mask_ + 1);
  allocate(2 * old_buckets.size_bytes());
  for (const Bucket& bucket : old_buckets) {
    for (std::size_t way = kWays; way-- > 0;) {
      if (bucket.ids[way] != kAbsent) add(bucket.keys[way], bucket.ids[way]);
    }
  }
}

void IdCache::clear() {
  std::fill_n(buckets_.get(), mask_ + 1, Bucket{});
  added_ = 0;
}

}  // namespace oprof
