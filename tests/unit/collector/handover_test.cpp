#include "daemon/sources/perf/handover.h"

#include <deque>

#include "tests/support/catch.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

// One event, whose samples are given as times and threads.
class OverlapSide {
 public:
  OverlapSide(const std::string& name, std::uint64_t period) {
    stream_.attr.type = PERF_TYPE_TRACEPOINT;
    stream_.attr.sample_period = period;
    channel_.resolved.event.name = name;
  }

  OverlapRecords sampled(const std::vector<std::pair<Nanoseconds, std::uint32_t>>& samples) {
    OverlapRecords side{{&channel_, 1}};
    for (const auto& [time, tid] : samples) {
      side.records.push_back(
          {time, bytes_in(words_.emplace_back(sample_record(time, tid, 1))), &stream_});
    }
    return side;
  }

 private:
  Stream stream_{flat_attr()};
  Channel channel_;
  std::deque<Words> words_;
};

using JoinedTimes = std::vector<Nanoseconds>;

JoinedTimes joined_times(OverlapRecords earlier, OverlapRecords later, Nanoseconds moment) {
  std::vector<RecordRef> records;
  join_overlap(std::move(earlier), std::move(later), moment, records);
  sort_by_time(records);
  JoinedTimes times;
  for (const RecordRef& record : records) times.push_back(record.time);
  return times;
}

TEST_CASE("each hit of a probe counts once, wherever the moment of a handover falls") {
  OverlapSide earlier("probe", 1);
  OverlapSide later("probe", 1);
  // Thread 7 is preempted from 30 to 61, between the two samples of one hit. Thread 8 hits at 50 on
  // a CPU where the earlier event has stopped already.
  CHECK(joined_times(earlier.sampled({{10, 7}, {21, 7}, {41, 8}, {61, 7}}),
                     later.sampled({{20, 7}, {30, 7}, {40, 8}, {50, 8}, {70, 7}}),
                     GENERATE(20, 21, 35, 41)) == JoinedTimes{10, 21, 41, 50, 61, 70});
}

TEST_CASE("the hits of different probes are not paired in a handover") {
  OverlapSide earlier("one", 1);
  OverlapSide later("other", 1);
  CHECK(joined_times(earlier.sampled({{21, 7}}), later.sampled({{20, 7}}), 30) ==
        JoinedTimes{20, 21});
}

TEST_CASE("events with a period part at the moment of a handover") {
  OverlapSide earlier("timer", 1000);
  OverlapSide later("timer", 1000);
  CHECK(joined_times(earlier.sampled({{10, 7}, {21, 7}, {31, 7}}),
                     later.sampled({{20, 7}, {30, 7}, {40, 7}}),
                     30) == JoinedTimes{10, 21, 30, 40});
}

}  // namespace
}  // namespace oprof::test
