#include "daemon/sources/perf/handover.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>

namespace oprof {
namespace {

// For a thread that was preempted in a uprobe, past the later event and short of the earlier one.
constexpr std::chrono::milliseconds kOverlap{10};

// An event's name and modes, and a thread.
using HitSource = std::tuple<std::string_view, bool, bool, std::uint32_t>;

// Nothing unless the event samples every hit, and the kernel serves the newest such event first.
std::optional<HitSource> source_of_hit(const RecordRef& record, std::span<const Channel> channels) {
  const perf_event_attr& attr = record.stream->attr;
  if (header_of(record.bytes).type != PERF_RECORD_SAMPLE || attr.freq || attr.sample_period != 1 ||
      attr.type == PERF_TYPE_BREAKPOINT) {
    return std::nullopt;
  }
  const Event& event =
      std::ranges::find(channels, record.stream->event, &Channel::event)->resolved.event;
  return HitSource{event.name, event.kernel, event.user,
                   decode_sample(record.bytes, attr).value_or(SampleRecord{}).tid};
}

}  // namespace

// The two samples of one hit have different times, so any moment may fall between them. They are
// paired instead: the earlier event's sample drops the one that its thread gave just before.
void join_overlap(OverlapRecords earlier, OverlapRecords later, Nanoseconds moment,
                  std::vector<RecordRef>& records) {
  sort_by_time(earlier.records);
  sort_by_time(later.records);
  std::map<HitSource, std::vector<RecordRef>> unpaired;
  auto next = later.records.begin();
  const auto take_later_until = [&](Nanoseconds time) {
    for (; next != later.records.end() && next->time <= time; ++next) {
      if (const std::optional<HitSource> source = source_of_hit(*next, later.channels)) {
        unpaired[*source].push_back(*next);
      } else if (next->time >= moment) {
        records.push_back(*next);
      }
    }
  };
  for (const RecordRef& record : earlier.records) {
    take_later_until(record.time);
    const std::optional<HitSource> source = source_of_hit(record, earlier.channels);
    if (source && !unpaired[*source].empty()) unpaired[*source].pop_back();
    if (source || record.time < moment) records.push_back(record);
  }
  take_later_until(std::numeric_limits<Nanoseconds>::max());
  for (const auto& [source, hits] : unpaired)
    records.insert(records.end(), hits.begin(), hits.end());
}

Handover::Handover(RingSet& earlier, RingSet& later) : earlier_(earlier), later_(later) {
  later_.set_enabled(true);
  std::this_thread::sleep_for(kOverlap);
  moment_ = monotonic_now();
  earlier_.set_enabled(false);
}

void Handover::begin_pass(Nanoseconds horizon, std::vector<RecordRef>& records) {
  OverlapRecords last{earlier_.channels()};
  OverlapRecords first{later_.channels()};
  // In this order, whatever sample is seen has its twin in sight too.
  earlier_.begin_pass(horizon, /*mark_overflow=*/false, last.records);
  later_.begin_pass(horizon, /*mark_overflow=*/false, first.records);
  join_overlap(std::move(last), std::move(first), moment_, records);
}

void Handover::end_pass() {
  earlier_.end_pass();
  later_.end_pass();
}

}  // namespace oprof
