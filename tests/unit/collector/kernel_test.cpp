// Where the collector must agree with what the kernel does.
#include <linux/genetlink.h>
#include <linux/netlink.h>
#include <linux/taskstats.h>
#include <sched.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "daemon/recorder/recorder.h"
#include "daemon/sources/perf/channels.h"
#include "daemon/sources/perf/sample_cost.h"
#include "daemon/tasks/taskstats.h"
#include "events/open.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

// A thread's account as the kernel sends it. `Peaks` is what version 15 has after each delay.
template <typename Peaks>
struct [[gnu::packed]] AccountMessage {
  struct [[gnu::packed]] Delay {
    std::uint64_t count = 1;
    std::uint64_t total = 2;
    [[no_unique_address]] Peaks peaks;
  };
  nlmsghdr netlink{};
  genlmsghdr generic{};
  nlattr thread{sizeof(AccountMessage) - NLMSG_HDRLEN - GENL_HDRLEN, TASKSTATS_TYPE_AGGR_PID};
  nlattr id{8, TASKSTATS_TYPE_PID};
  std::uint32_t tid = 77;
  nlattr stats{sizeof(AccountMessage) - NLMSG_HDRLEN - GENL_HDRLEN - 12, TASKSTATS_TYPE_STATS};
  std::uint16_t version = 0;
  char exit_code_flag_and_nice[14] = {};
  Delay cpu, block_io, swap_in;
  std::uint64_t run_real = 3;
  std::uint64_t run_virtual = 0;
  char comm[32] = "some-program-with-a-long-name";
  char policy_ids_and_start[32] = {};
  std::uint64_t elapsed_us = 4;
  std::uint64_t user_us = 5000;
  std::uint64_t system_us = 2000;
};

TEST_CASE("a thread's CPU time is read from every version of taskstats") {
  struct NoPeaks {};
  struct [[gnu::packed]] Peaks {
    std::uint64_t most = 8;
    std::uint64_t least = 9;
  };
  const auto check = [](auto message, std::uint16_t version) {
    CAPTURE(version);
    message.version = version;
    for (const Nanoseconds run_time : {0, 7'123'456}) {
      message.run_virtual = run_time;
      ThreadAccount account;
      REQUIRE(parse_taskstats(std::as_bytes(std::span(&message, 1)), account));
      CHECK(account.tid == 77);
      CHECK(account.cpu_time == (run_time == 0 ? 7 * kMillisecond : run_time));
    }
  };
  for (const std::uint16_t version : {9, 13, 14, 16, 17}) check(AccountMessage<NoPeaks>{}, version);
  check(AccountMessage<Peaks>{}, 15);
}

TEST_CASE("a counter's samples of pid 0 are idle time only outside a pid namespace") {
  const bool in_namespace = GENERATE(false, true);
  ImageRegistry images({.offline = true});
  Recorder recorder(images, {.pid_zero_is_idle = !in_namespace});
  recorder.configure({.keep_idle = false});
  const Stream cycles{flat_attr(),
                      recorder.add_event({.name = "cycles", .kind = EventKind::kHardware})};
  const Words sample = sample_record(5, 0, 0x4010);
  Batch batch{.time = {0, 10}, .records = {{5, bytes_in(sample), &cycles}}};
  recorder.record(batch);
  recorder.retry_waiting(/*may_wait=*/false);
  CHECK(recorder.totals().samples == (in_namespace ? 1 : 0));
}

Nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

void stay_on(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

// Page faults stand in for a counter that only the cores of one type have.
Channel counter_of_one_core_type(int cpu) {
  ResolvedEvent event = resolve_events({"page-faults:1000"}).events.at(0);
  event.event.kind = EventKind::kHardware;
  event.encodings.at(0).cpus = {cpu};
  event.encodings.at(0).covers_later = [](int) { return false; };
  return make_channel(
      event, {.target = Target::Kind::kCommand, .privileged = false, .sees_kernel = false});
}

TEST_CASE("time on a type of core that lacks an event is not taken for multiplexing") {
  NEEDS_ROOT();
  const std::vector<int> cpus = allowed_cpus();
  SKIP_UNLESS(cpus.size() >= 2, "it needs two CPUs");
  Multiplexing measured;
  std::thread([&] {
    RingSet rings({.cpus = {cpus[0], cpus[1]},
                   .privileged = false,
                   .list_threads = [] { return std::vector<pid_t>{gettid()}; }},
                  64 << 10, {counter_of_one_core_type(cpus[0])});
    stay_on(cpus[1]);
    rings.set_enabled(true);
    for (const int cpu : {cpus[0], cpus[1]}) {
      stay_on(cpu);
      const Nanoseconds end = thread_cpu_time() + 60 * kMillisecond;
      while (thread_cpu_time() < end) continue;
    }
    measured = compare_counter_times({}, rings.counter_times(0));
  }).join();
  CHECK(measured.scales.empty());
  CHECK(measured.share_running.value_or(0) == Approx(1).epsilon(0.01));
}

TEST_CASE("a core that comes online later is sampled") {
  NEEDS_ROOT();
  const std::vector<int> cpus = allowed_cpus();
  SKIP_UNLESS(cpus.size() >= 2, "it needs two CPUs");
  Channel channel = counter_of_one_core_type(cpus[0]);
  channel.inherited = false;
  bool online = false;
  channel.resolved.encodings[0].covers_later = [&](int) { return online; };
  RingSet rings({.cpus = {cpus[0]}}, 64 << 10, {channel});
  online = true;
  std::vector<std::string> notices;
  rings.follow_cpus({.online = {cpus[0], cpus[1]}}, notices);
  CHECK(notices.empty());
  CHECK(rings.counter_times(0).contains(cpus[1]));
}

// The least CPU time that a fixed piece of work takes, of several tries.
Nanoseconds time_fixed_work() {
  Nanoseconds least = kMinute;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Nanoseconds start = thread_cpu_time();
    std::uint64_t value = 1;
    for (int round = 0; round < 2'000'000; ++round) {
      value = value * value + 1;
      asm volatile("" : "+r"(value));
    }
    least = std::min(least, thread_cpu_time() - start);
  }
  return least;
}

TEST_CASE("the measured cost of a sample is about what samples slow a thread by", "[serial]") {
  NEEDS_PLAIN_BUILD();
  NEEDS_ROOT();
  const Channel timer = make_channel(resolve_events({"TIMER:20000Hz"}).events.at(0), {});
  perf_event_attr attr = timer.resolved.encodings[0].attr;
  attr.disabled = 0;
  // Whatever else the machine does only adds time, so the least of several tries is the truest.
  Nanoseconds plain = kMinute;
  Nanoseconds sampled = kMinute;
  for (int turn = 0; turn < 7; ++turn) {
    plain = std::min(plain, time_fixed_work());
    const UniqueFd event = try_open_event(attr, {.pid = 0});
    sampled = std::min(sampled, time_fixed_work());
  }
  const double truth = static_cast<double>(sampled - plain) / (sampled * 20'000.0 / kSecond);

  const auto cost = static_cast<double>(measure_sample_cost(timer, false).value_or(0));
  CHECK(cost > truth / 4);
  CHECK(cost < 4 * truth + 5 * kMicrosecond);
  // A hit takes no interrupt.
  const Channel faults = make_channel(resolve_events({"page-faults:1"}).events.at(0), {});
  CHECK(measure_sample_cost(faults, false).value_or(kSecond) < cost);
}

}  // namespace
}  // namespace oprof::test
