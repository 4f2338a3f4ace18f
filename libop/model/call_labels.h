// The labels by which the counts of a calls: event tell more than self time. They are stored, and
// loaded only for Detail::calls.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace oprof {

// The least duration of the calls' bucket, in nanoseconds.
inline constexpr std::string_view kCallTimeKey = "call_time";
// The others have no value. The calls lay within another of the same function.
inline constexpr std::string_view kRecursiveKey = "recursive_call";
// They were not seen to return.
inline constexpr std::string_view kUnfinishedKey = "unfinished_call";
// The count holds no calls, but the time that those at its stack spent in other timed calls.
inline constexpr std::string_view kCalleesKey = "in_callees";

constexpr bool is_call_key(std::string_view key) {
  return key == kCallTimeKey || key == kRecursiveKey || key == kUnfinishedKey || key == kCalleesKey;
}

// There are 32 buckets to each power of two, so none is wider than 3.2%.
constexpr std::uint64_t call_time_bucket(std::uint64_t duration) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(duration)) - 6);
  return duration >> dropped << dropped;
}

}  // namespace oprof
