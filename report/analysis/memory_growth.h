// Who grew and when, by the resident and swapped memory of each process.
#pragma once

#include <cstdint>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Swapping moves a process's memory, and frees none of it.
inline std::uint64_t footprint(const MemoryReading& reading) {
  return reading.resident + reading.swapped;
}

struct MemoryRise {
  TimeRange time;
  std::uint64_t from = 0;
  std::uint64_t to = 0;

  [[nodiscard]] std::uint64_t size() const { return to - from; }
};

// A process starts from nothing. What it held from then until its first reading is not known.
inline bool is_start(const MemoryReading& reading) { return footprint(reading) == 0; }

struct MemoryGrowth {
  const ProcessMemory* process = nullptr;
  MemoryReading first;
  MemoryReading last;
  std::uint64_t peak = 0;  // Resident.
  MemoryRise rise;         // The largest, from a low point to a later high one.

  [[nodiscard]] bool was_read() const { return last.time != 0; }
  [[nodiscard]] std::int64_t growth() const {
    return static_cast<std::int64_t>(footprint(last) - footprint(first));
  }
};

// Those who were killed for lack of memory, and then those who rose most.
std::vector<MemoryGrowth> memory_growth(const Profile& profile);

}  // namespace oprof
