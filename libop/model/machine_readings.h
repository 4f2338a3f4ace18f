// What a recorder reads of the machine, beside its samples. Each reading holds until the next.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

using HostId = std::uint32_t;  // A position in a Profile's `hosts`; 0 in a Slice.

// In bytes.
struct MemoryReading {
  WallTime time = 0;
  std::uint64_t resident = 0;
  std::uint64_t swapped = 0;
  std::uint64_t peak = 0;  // The most that is known to have been resident since the reading before.

  bool operator==(const MemoryReading&) const = default;
};

struct ProcessMemory {
  HostId host = 0;
  std::uint32_t pid = 0;
  WallTime start = 0;  // With `pid`, says which Process.
  std::string name;
  std::string program;  // Its path; empty if we may not know it.
  std::string cgroup;
  std::vector<MemoryReading> readings;  // In order of time.
  WallTime end = 0;                     // 0 while it runs.
  WallTime oom_killed = 0;              // When the kernel killed it for lack of memory, if it did.
  WallTime listed_until = 0;            // As a Process's.

  bool operator==(const ProcessMemory&) const = default;
};

// A setting of the kernel, such as vm.swappiness, and when it was first seen with this value.
struct Tunable {
  HostId host = 0;
  WallTime time = 0;
  std::string name;
  std::string value;

  bool operator==(const Tunable&) const = default;
};

}  // namespace oprof
