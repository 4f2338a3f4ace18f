#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "libop/base/prefetch.h"

namespace oprof {

// Spreads every bit of `value` over the result. No two values have the same result.
inline std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93ULL;
  value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93ULL;
  return value ^ (value >> 32);
}

// Remembers ids by well-mixed 64-bit keys, at one cache line a look-up. It grows to 2 MiB,
// and then forgets what was used least lately.
class IdCache {
 public:
  static constexpr std::uint32_t kAbsent = 0;  // So it cannot be an id.

  IdCache();

  void prefetch(std::uint64_t key) const { oprof::prefetch(&bucket_of(key)); }
  std::uint32_t find(std::uint64_t key) {
    Bucket& bucket = bucket_of(key);
    for (std::size_t way = 0; way < kWays; ++way) {
      if (bucket.keys[way] == key) return bucket.put_first(way, key, bucket.ids[way]);
    }
    return kAbsent;
  }
  // For a key that is absent. Gives `id`.
  std::uint32_t add(std::uint64_t key, std::uint32_t id) {
    if (++added_ == grows_at_) grow();
    return bucket_of(key).put_first(kWays - 1, key, id);
  }
  void clear();

 private:
  static constexpr std::size_t kWays = 5;
  struct alignas(64) Bucket {
    std::array<std::uint64_t, kWays> keys;
    std::array<std::uint32_t, kWays> ids;

    std::uint32_t put_first(std::size_t replaced, std::uint64_t key, std::uint32_t id) {
      for (std::size_t way = kWays - 1; way > 0; --way) {
        const std::size_t from = way <= replaced ? way - 1 : way;
        keys[way] = keys[from];
        ids[way] = ids[from];
      }
      keys[0] = key;
      return ids[0] = id;
    }
  };
  struct Unmap {
    std::size_t bytes;
    void operator()(Bucket* buckets) const;
  };

  [[nodiscard]] Bucket& bucket_of(std::uint64_t key) const { return buckets_[key & mask_]; }
  void allocate(std::size_t bytes);
  void grow();

  std::unique_ptr<Bucket[], Unmap> buckets_;
  std::size_t mask_ = 0;
  std::size_t added_ = 0;
  std::size_t grows_at_ = 0;
};

}  // namespace oprof
