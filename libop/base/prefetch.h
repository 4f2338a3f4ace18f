#pragma once

namespace oprof {

inline void prefetch(const void* place) {
  __builtin_prefetch(place);
  // GCC takes a function that only prefetches to have no effect, and drops the calls to it.
  asm volatile("" : : "r"(place));
}

// One of up to 64 bytes, which may straddle two cache lines.
template <typename Object>
void prefetch_object(const Object& object) {
  prefetch(&object);
  prefetch(reinterpret_cast<const char*>(&object + 1) - 1);
}

}  // namespace oprof
