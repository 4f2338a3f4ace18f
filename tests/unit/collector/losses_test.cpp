#include "daemon/recorder/loss_log.h"
#include "daemon/recorder/waiting_samples.h"
#include "daemon/rings/drop_counter.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

constexpr WallTime kSliceStart = 1'700'000'000 * kSecond;

WallTime at_ms(std::int64_t milliseconds) { return kSliceStart + milliseconds * kMillisecond; }

// From 30 ms to 4030 ms, with one count in each tick.
Slice steady_slice() {
  Slice slice{.range = {at_ms(30), at_ms(4030)},
              .tasks = {{.pid = 7}},
              .processes = {{.pid = 7}},
              .busy_time = 4 * kSecond};
  for (WallTime tick = kSliceStart; tick < slice.range.end; tick += kTick) {
    slice.counts.push_back({.time = tick, .samples = 1});
  }
  return slice;
}

TEST_CASE("waits that pile up lose their stacks long before any is lost") {
  const std::string stack(8 << 10, 'x');
  WaitingSamples waiting(1);
  for (int count = 0; count < 10'000; ++count) {
    Sample sample{.raw = {.stack = bytes_of(stack)}};
    sample.detach(/*keep_stack=*/true);
    waiting.add(std::move(sample));
  }
  CHECK_FALSE(waiting.is_full());
  const std::vector<Sample> kept = waiting.take();
  CHECK(kept.front().stack_bytes() == stack.size());
  CHECK(kept.back().stack_was_dropped);
}

TEST_CASE("a waker is tried again before the waits, which keep their order") {
  WaitingSamples waiting(1);
  for (std::uint32_t tid = 1; tid <= 3; ++tid) {
    waiting.add(
        {.tid = tid, .wait = std::make_unique<WaitDetail>(WaitDetail{.is_for_label = tid == 3})});
  }
  std::vector<std::uint32_t> order;
  for (const Sample& sample : waiting.take()) order.push_back(sample.tid);
  CHECK(order == std::vector<std::uint32_t>{3, 1, 2});
}

TEST_CASE("a slice is split so that only the time of a loss has it") {
  LossLog log;
  log.add({LossCause::kRingFull, 10}, {at_ms(1550), at_ms(2950)});
  log.add({LossCause::kThrottled, 1}, {at_ms(3510), at_ms(3510)});
  log.add({LossCause::kRingFull, 5}, {at_ms(1020), at_ms(2000)});
  const std::vector<Slice> parts = log.split(steady_slice());

  const std::vector<std::int64_t> edges = {30, 1000, 3000, 3500, 3600, 4030};
  const std::vector<std::vector<Loss>> losses = {
      {}, {{LossCause::kRingFull, 15}}, {}, {{LossCause::kThrottled, 1}}, {}};
  REQUIRE(parts.size() == losses.size());
  std::vector<Count> counts;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Slice& part = parts[index];
    CHECK(part.range == TimeRange{at_ms(edges[index]), at_ms(edges[index + 1])});
    CHECK(part.losses == losses[index]);
    CHECK(part.busy_time == Approx(part.range.length()));
    CHECK(part.tasks.size() == 1);
    CHECK(part.processes.size() == (index == 0 ? 1 : 0));
    CHECK(part.counts.front().time == round_down(part.range.begin, kTick));
    counts.insert(counts.end(), part.counts.begin(), part.counts.end());
  }
  CHECK(counts == steady_slice().counts);
  CHECK(log.split(steady_slice()) == std::vector<Slice>{steady_slice()});
}

TEST_CASE("a loss from outside a slice's time counts at its edge") {
  LossLog log;
  log.add({LossCause::kRingFull, 1}, {at_ms(-900), at_ms(-500)});
  log.add({LossCause::kRingFull, 2}, {at_ms(5000), at_ms(6000)});
  const std::vector<Slice> parts = log.split(steady_slice());
  REQUIRE(parts.size() == 3);
  CHECK(parts[1].range == TimeRange{at_ms(100), at_ms(4000)});
  CHECK(parts[0].losses == std::vector<Loss>{{LossCause::kRingFull, 1}});
  CHECK(parts[2].losses == std::vector<Loss>{{LossCause::kRingFull, 2}});
}

TEST_CASE("a ring's drops date from its last record, and count once however they are learnt") {
  const bool events_count = GENERATE(false, true);
  const CountedDrops counted = events_count ? CountedDrops{30, 10} : CountedDrops{};
  DropCounter counter;
  counter.on_record(100);
  CHECK_FALSE(counter.may_have_dropped());
  counter.on_nearly_full();
  const Drops before = counter.take(counted, 500);
  counter.on_announcement(30, 510);
  counter.on_record(510);
  REQUIRE(counter.may_have_dropped());
  const Drops after = counter.take(counted, 900);

  CHECK(before.count == (events_count ? 20 : 0));
  CHECK(after.count == (events_count ? 0 : 30));
  CHECK((events_count ? before.time : after.time) == TimeRange{100, events_count ? 501 : 511});
}

TEST_CASE("dropped samples of the idle loop are no loss, but its interrupts' are") {
  IdleDrops idle;
  idle.restart(1000);
  CHECK(idle.wanted_among(500, 1000) == 500);
  CHECK(idle.wanted_among(500, 1400) == 100);
  CHECK(idle.wanted_among(500, 1503) == 1);
  for (int sample = 0; sample < 100; ++sample) idle.on_sample(sample >= 25);
  CHECK(idle.wanted_among(500, 1500) == 200);
}

}  // namespace
}  // namespace oprof::test
