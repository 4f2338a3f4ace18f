#pragma once

namespace oprof {

inline void prefetch(const void* place) {
  __builtin_prefetch(place);
  // GCC takes a function that only prefetches to have no effect, and drops the calls to it.
  asm volatile("" : : "r"(place));
}

}  // namespace oprof
