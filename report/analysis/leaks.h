// Which callers hold more and more memory, and which have levelled off.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/places.h"

namespace oprof {

// Worst first.
enum class HeapTrend : std::uint8_t {
  kLeak,     // It grew steadily, up to the end.
  kUnsure,   // It grew, but frees were lost.
  kGrowing,  // It grew lately, but too little or too briefly to tell.
  kUnfreed,  // Its process was seen too briefly to tell.
  kCache,    // It grew, and levelled off.
  kSteady,
};
std::string_view trend_name(HeapTrend trend);

struct HeapCourse {
  HeapTrend trend = HeapTrend::kSteady;
  std::uint64_t late_growth = 0;  // In the second half of the time.
};

// `levels` are one caller's bytes over its process's life, in steps of one length. One sample
// stands for `sample_bytes`, or 0 if all blocks were counted.
HeapCourse judge_heap(std::span<const std::uint64_t> levels, std::uint64_t sample_bytes);

// One caller, in those of a program's processes where it has the same trend.
struct HeapHolder {
  HeapTrend trend = HeapTrend::kSteady;
  ImageId program = 0;
  const Count* example = nullptr;  // Its heaviest stack.
  std::string callers;
  std::vector<std::uint32_t> pids;
  std::uint64_t first = 0;  // Bytes in its first step.
  std::uint64_t live = 0;   // And in its last.
  std::uint64_t blocks = 0;
  double bytes_a_second = 0;  // Of its late growth.
  bool unsure = false;
};

// Worst first. The profile needs stacks, threads and that time step.
std::vector<HeapHolder> find_leaks(const Profile& profile, EventId live, Places& places,
                                   Nanoseconds step);

}  // namespace oprof
