// From the kernel's readings to the figures that ocount prints. Nothing here asks the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "control/ocount/request.h"
#include "events/resolve.h"
#include "libop/base/time.h"

namespace oprof {

inline constexpr int kAllIds = -1;

// One event on one CPU or in one thread.
struct Reading {
  std::size_t event = 0;
  int id = kAllIds;
  std::uint64_t value = 0;
  std::uint64_t enabled_ns = 0;  // Only the time on CPUs that have the event.
  std::uint64_t running_ns = 0;  // Less than `enabled_ns` if it had to share a counter.
};

// One run, or one interval.
struct Measurement {
  Nanoseconds elapsed = 0;
  std::vector<Reading> readings;

  // What was added since an earlier measurement by the same meter.
  [[nodiscard]] Measurement since(const Measurement& earlier) const;
};

enum class CountState { kCounted, kNotCounted, kNotSupported };

struct CountRow {
  std::size_t event = 0;
  int id = kAllIds;
  CountState state = CountState::kCounted;
  std::uint64_t count = 0;  // Scaled up to the whole time, and the mean of the runs.
  double percent_counted = 100;
  std::optional<double> error_percent;  // The standard error of that mean.
};

struct DerivedFigure {
  std::string key;  // For JSON.
  std::string label;
  double value = 0;
  bool is_percent = false;
};

struct CountTotal {
  std::size_t runs = 0;
  Nanoseconds elapsed = 0;
  std::optional<double> elapsed_error_percent;
  bool scaled = false;
  std::vector<CountRow> rows;  // By event, then by id.
  std::vector<DerivedFigure> derived;
};

CountTotal tally_runs(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                      const std::vector<Measurement>& runs);

}  // namespace oprof
