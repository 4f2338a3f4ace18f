#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/code/stack_interner.h"
#include "daemon/images/registry.h"
#include "daemon/pipeline/job.h"
#include "daemon/pipeline/loss_log.h"
#include "libop/model/catalog_stream.h"
#include "libop/model/slice.h"

namespace oprof {

// Since the start.
struct Totals {
  struct OfEvent {
    std::uint64_t samples = 0;
    std::uint64_t weight = 0;
  };
  std::vector<OfEvent> events;
  std::uint64_t samples = 0;
  std::uint64_t unmapped = 0;
  std::uint64_t truncated = 0;
  std::vector<Loss> losses;
};

// Sums samples into the open slice, and keeps the catalog that it refers to.
class Aggregator {
 public:
  // What to multiply the weights of an event on a CPU by.
  using WeightScale = std::function<double(std::uint32_t event, std::uint32_t cpu)>;

  explicit Aggregator(ImageRegistry& images) : images_(images) {}

  // The number stays valid from catalog to catalog.
  std::uint32_t add_event(const Event& event);
  [[nodiscard]] const Event& event(std::uint32_t number) const { return events_[number]; }
  void set_image_filter(std::vector<std::string> globs);
  // The order of a report's columns, which must not depend on which event fires first.
  void set_event_order(std::vector<std::uint32_t> events) { event_order_ = std::move(events); }
  void set_clock_offset(WallTime offset) { clock_offset_ = offset; }

  // Counts those that are ready.
  void add(std::span<const Job> jobs, std::span<const Unwinding> unwound);
  // `time` is by the records' clock, and may be a single moment.
  void lose(Loss loss, TimeRange time);
  void lose(const Job& job) {
    lose({LossCause::kBacklog, job.samples()}, {job.raw.time, job.raw.time});
  }
  void notice(const std::string& sentence) { add_notice(slice_.notices, sentence); }

  // Starts the slice. A sample from before then is counted in its first tick.
  void open(Nanoseconds time) { slice_.range.begin = time + clock_offset_; }
  // Ends the slice, and starts the next at the same moment.
  Slice cut(Nanoseconds time, const WeightScale& scale = {});
  // Right after a cut: the slice in parts, so that each loss stays in its own time.
  std::vector<Slice> split_by_losses(Slice slice) { return losses_.split(std::move(slice)); }
  // Right after a cut: the rows that the slice needs, beside those taken before.
  CatalogGrowth take_growth() { return names_.take_growth(); }
  // Right after that, to start a segment.
  void replace_catalog();

  [[nodiscard]] std::size_t open_counts() const { return slice_.counts.size(); }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  bool passes_filter(const CodeImage* image);
  TaskId task_id(TaskIdentity& identity, ImageId application);
  bool is_wanted(const Job& job, const Frames& frames);
  void count(const Job& job, const Frames& frames, InternedSample place);
  void add_wait(Count count, const WaitDetail& wait, WallTime end);

  ImageRegistry& images_;
  StackInterner interner_;
  CatalogStream names_;
  Slice slice_;
  CountTable table_{slice_.tasks, slice_.counts};
  std::uint64_t slice_number_ = 1;
  WallTime clock_offset_ = 0;
  std::vector<Event> events_;  // Counts hold positions in this until the cut.
  std::vector<std::uint32_t> event_order_;
  std::vector<std::string> filter_;
  std::unordered_map<const CodeImage*, bool> filter_verdicts_;  // An image may go at a cut.
  LossLog losses_;
  Totals totals_;
  WallTime latest_tick_ = 0;
  // Of one add(), kept for their memory.
  std::vector<const Job*> wanted_jobs_;
  std::vector<const Frames*> wanted_frames_;
  std::vector<InternedSample> places_;
};

}  // namespace oprof
