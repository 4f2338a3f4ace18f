#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/recorder/finished_sample.h"
#include "daemon/recorder/loss_log.h"
#include "libop/model/catalog_stream.h"
#include "libop/model/slice.h"

namespace oprof {

// What to multiply the weights of an event on a CPU by.
using WeightScale = std::function<double(std::uint32_t event, std::uint32_t cpu)>;

// Sums samples into the open slice, by tick. Times are CLOCK_MONOTONIC.
class SliceBuilder {
 public:
  // Samples number their events by position in `events`, which holds from catalog to catalog.
  SliceBuilder(const std::vector<Event>& events, CatalogStream& catalog)
      : events_(events), names_(catalog) {}

  void set_event_order(std::vector<std::uint32_t> events) { event_order_ = std::move(events); }
  void set_clock_offset(WallTime offset) { clock_offset_ = offset; }

  void open(Nanoseconds time) { slice_.range.begin = time + clock_offset_; }
  void add(const FinishedSample& sample);
  // Where a sample of that time would be counted.
  [[nodiscard]] WallTime tick_of(Nanoseconds time) const {
    return round_down(std::max(time + clock_offset_, slice_.range.begin), kTick);
  }
  void lose(Loss loss, TimeRange time);
  void notice(const std::string& sentence) { add_notice(slice_.notices, sentence); }
  // Ends the slice, with the processes and the busy and idle time of `facts`, and opens the next.
  std::vector<Slice> cut(Nanoseconds time, const WeightScale& scale, Slice facts);

  [[nodiscard]] std::size_t open_counts() const { return slice_.counts.size(); }
  // Only while the disk hangs, and no slice can be handed over.
  [[nodiscard]] bool is_full() const { return open_counts() >= 2'000'000; }

 private:
  TaskId task_id(TaskIdentity& identity, ImageId application);
  void spread(Count& count, TimeRange time);

  const std::vector<Event>& events_;
  CatalogStream& names_;
  Slice slice_;
  CountTable table_{slice_.tasks, slice_.counts};
  std::uint64_t slice_number_ = 1;
  WallTime clock_offset_ = 0;
  std::vector<std::uint32_t> event_order_;
  LossLog losses_;
  WallTime latest_tick_ = 0;
};

}  // namespace oprof
