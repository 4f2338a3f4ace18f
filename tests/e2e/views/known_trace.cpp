#include "tests/e2e/views/known_trace.h"

#include <algorithm>
#include <cmath>

#include "libop/session/directory.h"
#include "libop/store/session_writer.h"
#include "libop/store/trace_packer.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

void store_trace(const std::string& directory, bool sampled) {
  // These counts give the events their tasks and stacks. Only the first is stored.
  Profile names =
      ProfileBuilder()
          .add({.stack = {"main", "spin"}, .samples = 20, .at = kSecond})
          .add({.stack = {"main", "load", "/lib/libc.so!read"}})
          .add({.stack = {"handle", "flush", "kallsyms!fsync"}, .end = StackEnd::kNoRule})
          .add({.stack = {"thread"}, .comm = "<i>pool", .tid = 101})
          .build();
  for (Image& image : names.images) image.content_id.clear();
  names.labels.push_back({{kErrorKey, "EIO"}});

  TracePacker packer;
  const auto add = [&](TraceKind kind, const char* name, double begin_ms, double ms,
                       TraceEvent event) {
    event.kind = kind;
    event.name = std::ranges::find(names.strings, name) - names.strings.begin();
    if (event.name == names.strings.size()) names.strings.emplace_back(name);
    event.begin = kProfileStart + std::llround(begin_ms * kMillisecond);
    event.duration = std::llround(ms * kMillisecond);
    packer.add(event);
  };
  const auto in = [&](std::size_t count, std::int64_t value, LabelId label = kNoLabel) {
    const Count& place = names.counts[count];
    return TraceEvent{.value = value,
                      .label = label,
                      .cpu = 0,
                      .leaf = place.leaf,
                      .callers = place.callers,
                      .has_value = true};
  };
  const TraceEvent leader{.cpu = 0};
  const TraceEvent pool{.task = 1, .cpu = 1};
  add(TraceKind::kRunning, "running", 0, 4000, leader);
  add(TraceKind::kBlocked, "blocked", 4000, 2000, leader);
  add(TraceKind::kWakeup, "wakeup", 6000, 0, {.value = 101, .cpu = 1, .has_value = true});
  add(TraceKind::kRunnable, "runnable", 6000, 500, leader);
  add(TraceKind::kRunning, "running", 6500, 3500, leader);
  for (int call = 0; call < 40; ++call) {
    add(TraceKind::kSyscall, "getpid", 1 + call * 0.050001, 0.03,
        {.value = 100, .cpu = 0, .has_value = true});
  }
  add(TraceKind::kSyscall, "read", 1500, 2, in(1, 4096));
  add(TraceKind::kCall, "handle", 3900, 3000, leader);
  add(TraceKind::kSyscall, "fsync", 3900, 2700, in(2, -5, names.labels.size() - 1));
  add(TraceKind::kWait, "IO_TIME", 6550, 500, leader);
  add(TraceKind::kInterrupt, "eth0", 2000, 1.5, {.value = 24, .cpu = 0, .has_value = true});
  add(TraceKind::kProcess, "thread_start", 900, 0, {.value = 101, .cpu = 0, .has_value = true});
  add(TraceKind::kRunning, "running", 1000, 9000, pool);
  add(TraceKind::kCall, "</script>", 2000, 1000, pool);
  for (int sample = 0; sampled && sample < 20; ++sample) {
    add(TraceKind::kSample, "TIMER", 1000 + sample, 0, in(0, kTimerPeriod));
  }

  TracePart part = packer.take();
  part.range = names.range();
  part.tasks = names.tasks;
  const WallTime gap = kProfileStart + 8 * kSecond;
  part.gaps = {{{gap, gap + 500 * kMillisecond}, {LossCause::kRingFull, 77}}};
  names.counts.resize(sampled ? 1 : 0);
  SessionWriter(directory, {.host = names.hosts.front(), .command = "demo"})
      .commit(names, {.range = part.range, .tasks = names.tasks, .counts = names.counts}, false,
              &part);
}

}  // namespace

void add_known_traces(const TestSession& session) {
  store_trace(SessionPaths{session.path()}.profile("traced"), true);
  store_trace(SessionPaths{session.path()}.profile("unsampled"), false);
}

}  // namespace oprof::test
