#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "libop/base/time.h"

namespace oprof {

struct Retention {
  std::uint64_t max_size = std::uint64_t{4} << 30;  // samples/current and its kept images.
  Nanoseconds max_age = 30 * kDay;
};

struct Housekeeping {
  std::function<void(const std::string& line)> log;
  std::function<bool()> should_stop;  // Asked often; stopping early loses nothing.
  // Since when the caller has watched the clock run without a jump.
  WallTime steady_since = TimeRange::always().end;
};

// Makes old data in DIR/samples/current coarser, expires the oldest, and removes kept images that
// no profile uses. Saved profiles and operf's segments are never touched. It may run on a thread
// beside a SessionWriter, but not during a save or a reset. Call it after each seal.
//
// A long stretch without samples may be a jump of the clock, so one such does not count as age.
void keep_house(const std::string& session_directory, const Retention& retention, WallTime now,
                const Housekeeping& housekeeping);

// Whether the live segment alone is too large or too old for these limits. If so, seal it and
// keep house. It costs a few stats, so ask after every commit.
bool live_segment_outgrew(const std::string& session_directory, const Retention& retention,
                          WallTime now);

// Removes from DIR/images what no profile under DIR/samples uses, as after a reset. Copies made
// after `keep_since` stay: their samples may not have been committed yet.
void remove_unused_images(const std::string& session_directory, WallTime keep_since);

}  // namespace oprof
