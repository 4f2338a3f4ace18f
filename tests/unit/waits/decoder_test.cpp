#include "daemon/sources/waits/decoder.h"

#include <asm/unistd.h>
#include <rapidcheck.h>

#include <cstring>

#include "daemon/sources/waits/arm32_syscalls.h"
#include "daemon/sources/waits/stack_lending.h"
#include "daemon/sources/waits/syscall_names.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

struct KeptSample {
  std::uint64_t samples, weight, longest, user_ip;
  std::string subject, peer;
  std::vector<std::uint64_t> kernel_frames;
  std::size_t stack_size;
  std::shared_ptr<LabelStack> stack_label;
  bool is_for_label;
  TimeRange time;
};

struct KeepingSink : WaitSink {
  std::vector<KeptSample> kept;
  std::vector<Loss> losses;

  void add(const WaitSample& s) override {
    kept.push_back({s.samples,
                    s.weight,
                    s.longest,
                    s.user_ip,
                    std::string(label_value(s.labels, kSyscallKey)),
                    std::string(label_value(s.labels, kWakerKey)),
                    {s.kernel_frames.begin(), s.kernel_frames.end()},
                    s.user_stack.size(),
                    s.stack_label,
                    s.is_for_label,
                    {s.time + s.span_after - s.span, s.time + s.span_after}});
  }
  void lose(Loss loss) override { losses.push_back(loss); }
};

constexpr bpf::wait_key kReadKey{.pid = 7, .tid = 7, .user_ip = 0x4010, .subject = __NR_read};

// Records are told apart by the size of their stack.
std::vector<std::byte> record_of(const bpf::wait_report& wait, std::size_t stack_size,
                                 std::uint32_t epoch = 0) {
  const bpf::wait_record record{.waits = {wait}, .epoch = epoch};
  std::vector<std::byte> bytes(sizeof record + stack_size);
  std::memcpy(bytes.data(), &record, sizeof record);
  return bytes;
}

bpf::wait_report example_of(__u64 duration, __u64 share) {
  return {kReadKey, 0, duration, duration, share, bpf::kExampleWait};
}

TEST_CASE("a total is shared out exactly, whatever its examples") {
  CHECK(rc::check([](const std::vector<std::pair<std::uint32_t, std::uint32_t>>& examples,
                     std::uint32_t count, std::uint64_t weight) {
    weight >>= 8;
    WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
    KeepingSink sink;
    for (const auto& [duration, share] : examples) {
      decoder.add_record(record_of(example_of(duration, share), 8), sink);
    }
    decoder.add_total(0, kReadKey, {count, weight}, sink);
    decoder.end_epoch(0, 0, sink);
    KeptSample sum{};
    for (const KeptSample& sample : sink.kept) {
      sum.samples += sample.samples;
      sum.weight += sample.weight;
    }
    RC_ASSERT(sum.samples == count);
    RC_ASSERT(sum.weight == weight);
  }));
}

TEST_CASE("examples get equal time, and the shorter one more of the calls") {
  WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
  KeepingSink sink;
  decoder.add_record(record_of(example_of(10, 1000), 8), sink);
  decoder.add_record(record_of(example_of(100, 1000), 16), sink);
  decoder.add_total(0, kReadKey, {.count = 112, .weight = 2000, .longest = 300}, sink);

  REQUIRE(sink.kept.size() == 2);
  for (const KeptSample& sample : sink.kept) {
    CHECK(sample.subject == "read");
    CHECK(sample.weight == 1000);
    CHECK(sample.samples == (sample.stack_size == 8 ? 101 : 11));
    CHECK(sample.longest == (sample.stack_size == 8 ? 10 : 300));
  }
}

TEST_CASE("waiting from while the ring was full stays in that time") {
  WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
  KeepingSink sink;
  // A thread waits all the time, for 6 s. Examples stop after 2 s, and may come again at the end.
  const int last = GENERATE(2000, 6000);
  for (int ms = 1; ms <= last; ++ms) {
    if (ms > 2000 && ms < 6000) continue;
    bpf::wait_report example = example_of(kMillisecond / 10, kMillisecond);
    example.end = ms * kMillisecond;
    decoder.add_record(record_of(example, 8), sink);
  }
  decoder.add_total(0, kReadKey, {.count = 60'000, .weight = 6 * kSecond, .end = 6 * kSecond},
                    sink);

  KeptSample early{};
  KeptSample late{};
  for (const KeptSample& sample : sink.kept) {
    KeptSample& sum = sample.time.end <= 2 * kSecond ? early : late;
    sum.samples += sample.samples;
    sum.weight += sample.weight;
    sum.time = sum.time.spanning(sample.time);
  }
  CHECK(early.weight == 2 * kSecond);
  CHECK(early.samples == 20'000);
  CHECK(late.weight == 4 * kSecond);
  CHECK(late.samples == 40'000);
  CHECK(late.time == TimeRange{2 * kSecond, 6 * kSecond});
  CHECK(decoder.take_lost_times());
}

TEST_CASE("the few examples of a long epoch are spread out, and those of a usual one are not") {
  WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
  KeepingSink sink;
  const auto [length, expected] = GENERATE(table<Nanoseconds, TimeRange>(
      {{kTick, {kTick / 2, kTick / 2}}, {6 * kSecond, {2 * kSecond, 4 * kSecond}}}));
  bpf::wait_report example = example_of(1000, kMillisecond);
  example.end = length / 2;
  decoder.add_record(record_of(example, 8), sink);
  decoder.add_total(0, kReadKey, {.count = 1000, .weight = kMillisecond, .end = 2 * example.end},
                    sink);
  REQUIRE(sink.kept.size() == 1);
  CHECK(sink.kept[0].time == expected);
}

TEST_CASE("long waits that were summed for lack of room do not take a short one's stack") {
  WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
  KeepingSink sink;
  decoder.add_record(record_of(example_of(10, 1000), 8), sink);
  decoder.add_total(0, kReadKey, {1, 10}, sink);
  bpf::wait_key summed = kReadKey;
  summed.cpu |= bpf::kSummedForRoom;
  decoder.add_total(0, summed, {.count = 2, .weight = kSecond, .end = 2 * kSecond}, sink);
  decoder.end_epoch(0, 0, sink);
  REQUIRE(sink.kept.size() == 2);
  CHECK(sink.kept[1].stack_size == 0);
  CHECK(sink.kept[1].stack_label == nullptr);
  CHECK(sink.kept[1].time == TimeRange{0, 2 * kSecond});
}

TEST_CASE("an example serves only the totals of its own epoch") {
  WaitDecoder decoder(EventKind::kSyscallTime, 0xff);
  KeepingSink sink;
  decoder.add_record(record_of(example_of(10, 1000), 8, /*epoch=*/1), sink);
  for (std::uint32_t epoch = 0; epoch < 3; ++epoch) {
    decoder.add_total(epoch, kReadKey, {5, 50}, sink);
    decoder.end_epoch(epoch, 0, sink);
    CHECK(sink.kept.at(epoch).stack_size == (epoch == 1 ? 8 : 0));
    CHECK(sink.kept.at(epoch).user_ip == (epoch == 1 ? 0 : 0x4010));
  }
}

TEST_CASE("a total without an example borrows the stack of a like one, not of a busy one") {
  WaitDecoder decoder(EventKind::kIoTime, 0xff);
  KeepingSink sink;
  const auto on = [](std::uint64_t object, std::uint32_t tid = 7) {
    bpf::wait_key key = kReadKey;
    key.object = object;
    key.tid = tid;
    return key;
  };
  for (const auto& [object, stack_size] : {std::pair(1, 8), {1, 8}, {2, 16}}) {
    decoder.add_record(record_of({on(object), 0, 10, 10, 1000, bpf::kExampleWait}, stack_size),
                       sink);
  }
  decoder.add_total(0, on(3), {1, 11}, sink);
  decoder.add_total(0, on(1), {200, 2000}, sink);
  decoder.add_total(0, on(2), {1, 10}, sink);
  decoder.add_total(0, on(3, /*tid=*/8), {1, 12}, sink);
  decoder.end_epoch(0, 0, sink);

  const auto weighing = [&](std::uint64_t weight) {
    return sink.kept.at(std::ranges::find(sink.kept, weight, &KeptSample::weight) -
                        sink.kept.begin());
  };
  CHECK(weighing(0).is_for_label);
  CHECK(weighing(0).stack_size == 16);
  CHECK(weighing(12).stack_label == nullptr);
  const std::shared_ptr<LabelStack> borrowed = weighing(11).stack_label;
  REQUIRE(borrowed == weighing(0).stack_label);
  CHECK_FALSE(borrowed->is_coming);
  sink.kept.clear();
  CHECK(borrowed->is_coming);
}

TEST_CASE("lenders share the time by their weights, and take waits like their own") {
  std::vector<ShortWaits> borrowers(4, {.weight = 100, .each = 100});
  borrowers.insert(borrowers.begin() + 2, 20, {.weight = 10, .each = 10});
  const std::vector<ShortWaits> lenders = {{2000, 90}, {1000, 12}};
  const std::vector<std::size_t> chosen = match_lenders(borrowers, lenders);
  for (std::size_t at = 0; at < borrowers.size(); ++at) {
    CHECK(chosen.at(at) == (borrowers[at].each == 100 ? 0 : 1));
  }
}

TEST_CASE("an unfinished wait has time but no count, and a cut record is a loss") {
  WaitDecoder decoder(EventKind::kOffCpu, 0xff);
  KeepingSink sink;
  const bpf::wait_key key{.detail = bpf::kWokenByThread, .waker_tid = 9, .waker = "make"};
  const auto record = record_of({key, 900, 500, 700, 0, bpf::kUnfinishedWait}, 0);
  decoder.add_record(record, sink);
  decoder.add_record(Bytes(record).first(record.size() - 1), sink);

  REQUIRE(sink.kept.size() == 1);
  CHECK(sink.kept[0].samples == 0);
  CHECK(sink.kept[0].weight == 500);
  CHECK(sink.kept[0].peer == "make:9");
  CHECK(sink.losses == std::vector<Loss>{{LossCause::kMalformed, 1}});
}

TEST_CASE("a wait whose wake-up was not seen has ended all the same") {
  WaitDecoder decoder(EventKind::kOffCpu, 0xff);
  KeepingSink sink;
  const bpf::wait_key key{.detail = bpf::kWokenUnseen, .waker_tid = 9, .waker = "earlier"};
  decoder.add_record(record_of({key, 900, 500, 500, 0, bpf::kWholeWait}, 0), sink);
  CHECK(sink.kept.at(0).peer == "[unknown]");
}

TEST_CASE("system calls have the names of this architecture") {
  CHECK(syscall_name(__NR_openat, false) == "openat");
  CHECK(syscall_name(__NR_fcntl, false) == "fcntl");
  CHECK(syscall_name(462, false) == "mseal");
  CHECK(split_words(kArm32Syscalls).size() == 424);
  CHECK(split_words(kArm32Syscalls).at(322) == "openat");
  CHECK(syscall_name(~0U, false) == "syscall_-1");
}

TEST_CASE("a lock has its name or its class, and the caller above the locking code") {
  const KernelLocks locks(
      "1000 T _stext\n1100 T bpf_trace_run2\n1200 t rwsem_down_write_slowpath\n1300 T do_mmap\n"
      "1400 T __sched_text_start\n1400 T down_write\n1500 T __sched_text_end\n1600 T _etext\n"
      "2000 D _sdata\n2000 D tasklist_lock\n2100 b futex_queues\n3000 B _end\n"
      "9000 t module_code\t[module]\n");
  CHECK(locks.name(0x2000, bpf::kLockSpins | bpf::kLockRead) == "tasklist_lock (rwlock, read)");
  CHECK(locks.name(0x2140, bpf::kLockSpins) == "futex_queues+0x40 (spinlock)");
  CHECK(locks.name(bpf::kMmapLock, bpf::kLockWrite) == "mmap_lock (rwsem, write)");
  CHECK(locks.name(bpf::kSomeLock, bpf::kLockSpins | bpf::kLockMutex) == "mutex");

  const auto callers = [&](const std::vector<std::uint64_t>& frames,
                           std::uint32_t flags = bpf::kLockWrite) {
    const auto kept = locks.from_caller(frames, flags);
    return std::vector(kept.begin(), kept.end());
  };
  using Frames = std::vector<std::uint64_t>;
  CHECK(callers({0x8000, 0x1110, 0x1210, 0x1410, 0x1310, 0x1010, 0}) == Frames{0x1310, 0x1010});
  CHECK(callers({0x8000, 0x1110, 0x1410, 0x9010}) == Frames{0x9010});
  CHECK(callers({0x8000, 0x1110, 0x1410, 0x1310}, bpf::kLockSpins) == Frames{0x1410, 0x1310});
  CHECK(callers({0, 0}).empty());
  CHECK_FALSE(KernelLocks("0000 T _stext\n0000 T _etext\n").knows_code());
}

}  // namespace
}  // namespace oprof::test
