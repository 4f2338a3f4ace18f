#include "daemon/rings/ring_set.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <unordered_map>
#include <utility>

#include "daemon/rings/capture_reader.h"
#include "daemon/rings/hit_counter.h"
#include "daemon/rings/own_hits.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/rings/skip_counter.h"
#include "daemon/rings/timer_periods.h"
#include "events/open.h"

namespace oprof {
namespace {

constexpr std::size_t kLargestTaskRecord = 4096 + 256;
constexpr std::size_t kLargestRecord = 64 << 10;
constexpr int kAttachAttempts = 4;
constexpr Nanoseconds kResizeRetry = 10 * kSecond;

struct Reading {
  std::uint64_t value = 0;
  CounterTimes times;
  std::uint64_t lost = 0;
};

Reading read_counter(const UniqueFd& counter) {
  Reading reading;
  if (read(counter.get(), &reading, sizeof reading) < 0) return {};
  return reading;
}

void add_drops(CountedDrops& drops, const UniqueFd& counter, const Channel& channel) {
  const std::uint64_t lost = read_counter(counter).lost;
  drops.all += lost;
  if (channel.resolved.event.kind == EventKind::kCpuClock) drops.of_cpu_clock += lost;
}

UniqueFd open_counter(const Channel& channel, perf_event_attr attr, EventTarget target) {
  attr.inherit = channel.inherited;
  UniqueFd counter = try_open_counter(attr, target);
  if (!counter && errno != ESRCH) {
    const int errnum = errno;
    throw explain_open_failure(channel.resolved.as_typed(), attr, target, errnum);
  }
  return counter;
}

// A thread's counter on one CPU is "enabled" also while the thread runs on another, where a hybrid
// machine may have no such counter. An event that is never multiplexed tells the time on that CPU.
bool needs_time_reference(const Channel& channel) {
  return channel.inherited && channel.resolved.encodings[0].is_for_one_core_type();
}

// With the hook on it. Its samples then carry its count, which an inherited event's cannot.
bool may_be_skipped(const Channel& channel) {
  const Event& event = channel.resolved.event;
  return event.kind == EventKind::kHardware && event.kernel && !channel.inherited;
}

// By a HitCounter.
bool is_weighed_by_count(const Channel& channel, std::uint64_t period) {
  return channel.resolved.event.counts_hits() && !channel.inherited && period > 1;
}

// What the samples must state for their weights, or for a SkipCounter.
std::uint64_t weight_fields(const Channel& channel, std::uint64_t period, bool hooked) {
  if (is_weighed_by_count(channel, period) || (hooked && may_be_skipped(channel))) {
    return PERF_SAMPLE_READ;
  }
  // Asked for its period, an event that counts hits ignores a fixed one and samples them all.
  return channel.resolved.event.counts_hits() && period == 1 ? PERF_SAMPLE_PERIOD : 0;
}

// For a sample of the idle task. A malformed one must go on, to be counted as that.
bool is_of_idle_loop(Bytes record, const perf_event_attr& attr, const SampleHook& hook) {
  const std::optional<SampleRecord> sample = decode_sample(record, attr);
  return sample && (sample->interrupted_registers.empty() ||
                    !hook.was_serving_interrupt(static_cast<int>(sample->cpu),
                                                sample->interrupted_registers[0]));
}

// What the kernel is asked to open for a channel, on each thread and each CPU of the encoding.
struct KernelEvent {
  const Encoding* encoding = nullptr;
  perf_event_attr attr{};
  bool is_time_reference = false;
};

std::vector<KernelEvent> kernel_events(const Channel& channel) {
  std::vector<KernelEvent> events;
  for (const Encoding& encoding : channel.resolved.encodings) {
    const KernelEvent asked{&encoding, encoding.attr};
    if (channel.resolved.event.measures_cpu_time() && asked.attr.sample_period != 0) {
      for (const std::uint64_t period :
           timer_periods(asked.attr.sample_period, channel.inherited)) {
        events.emplace_back(asked).attr.sample_period = period;
      }
    } else {
      events.push_back(asked);
    }
    if (needs_time_reference(channel)) events.push_back({&encoding, dummy_attr(), true});
  }
  return events;
}

}  // namespace

struct RingSet::Counter {
  UniqueFd fd;
  std::size_t channel = 0;
  std::shared_ptr<const Stream> stream;
  bool is_time_reference = false;
};

// What a record's id leads to. It outlives its counter, whose records may still be in the ring.
struct RingSet::Route {
  std::shared_ptr<const Stream> stream;
  std::size_t channel = 0;
  std::optional<std::uint32_t> ignored_pid;  // The kernel's filter passes our other threads.
  SkipCounter skips;
  HitCounter hits;

  void restart() {
    skips.restart();
    hits.restart();
  }
};

struct RingSet::Cpu {
  Cpu(int cpu, UniqueFd owner, std::size_t bytes, RingSizer first_sizer)
      : number(cpu), ring(std::move(owner), bytes), sizer(first_sizer) {}

  int number;
  Ring ring;
  RingSizer sizer;
  RingSizer::Pass pass;
  Nanoseconds resizable_at = 0;
  bool replaced = false;                    // It lasts until its ring has been read.
  std::unique_ptr<CaptureReader> captures;  // Null without a hook.
  std::vector<Counter> counters;
  std::unordered_map<std::uint64_t, Route> routes;
  std::vector<std::uint64_t> closed_ids;  // Their routes go after the next whole pass.
  std::vector<std::uint64_t> samples;     // By channel.
  DropCounter drops;
  IdleDrops idle;
  CountedDrops dropped_by_closed;
  bool heard_from = false;
  std::uint64_t last_clock = 0;
};

RingSet::RingSet(RingScope scope, std::size_t ring_bytes, std::vector<Channel> channels)
    : scope_(std::move(scope)),
      ring_bytes_(ring_bytes),
      channels_(std::move(channels)),
      total_counts_(channels_.size()),
      activity_(channels_.size()) {
  for (const int cpu : scope_.cpus) {
    if (auto mapped = map_cpu(cpu, ring_bytes_)) cpus_.push_back(std::move(mapped));
  }
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    bool complete = false;
    adopt(open_channel(channel, complete));
  }
}

RingSet::~RingSet() = default;

std::unique_ptr<RingSet::Cpu> RingSet::map_cpu(int cpu, std::size_t bytes) const {
  UniqueFd owner = open_ring_owner(
      cpu, std::max<std::size_t>(1, static_cast<std::size_t>(scope_.wake_share * bytes)),
      scope_.privileged);
  if (!owner) return nullptr;
  auto mapped =
      std::make_unique<Cpu>(cpu, std::move(owner), bytes,
                            RingSizer(ring_bytes_, std::max(ring_bytes_, scope_.most_ring_bytes)));
  mapped->samples.resize(channels_.size());
  mapped->idle.restart(idle_ticks(cpu));
  if (scope_.hook) {
    mapped->captures =
        CaptureReader::open(scope_.hook, cpu, mapped->ring.fd(), bytes,
                            channels_[0].resolved.encodings[0].attr.sample_stack_user);
  }
  return mapped;
}

RingSet::Opened RingSet::open_on(std::size_t channel, const std::vector<Cpu*>& cpus,
                                 const std::vector<pid_t>& threads) const {
  const Channel& wanted = channels_[channel];
  Opened opened;
  for (auto& [encoding, attr, is_time_reference] : kernel_events(wanted)) {
    const bool hooked = scope_.hook && attr.sample_regs_user != 0;
    if (hooked) scope_.hook->mark(attr);
    const auto stream = std::make_shared<Stream>(Stream{encoding->attr, wanted.event});
    stream->keeps_only_interrupts = wanted.keeps_only_interrupts;
    if (!is_time_reference) {
      stream->attr.sample_type = attr.sample_type |=
          weight_fields(wanted, attr.sample_period, hooked);
      stream->attr.read_format = counter_read_format();
    }
    for (Cpu* cpu : cpus) {
      if (wanted.resolved.encoding_for(cpu->number) != encoding) continue;
      for (const pid_t thread : threads) {
        UniqueFd fd = open_counter(wanted, attr, {.pid = thread, .cpu = cpu->number});
        if (!fd) continue;
        const bool has_hook =
            hooked && cpu->captures && scope_.hook->attach(attr, fd.get(), may_be_skipped(wanted));
        if (hooked && !has_hook && attr.sample_stack_user == 0) {
          throw HookRefused("cannot copy the stacks of " + wanted.resolved.event.name);
        }
        if (ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, cpu->ring.fd()) != 0) {
          throw os_error("cannot direct " + wanted.resolved.event.name + " into its ring");
        }
        opened.emplace_back(cpu, Counter{std::move(fd), channel, stream, is_time_reference});
      }
    }
  }
  return opened;
}

// A thread that starts while we open may or may not have inherited the event, so we start again.
RingSet::Opened RingSet::open_channel(std::size_t channel, bool& complete) const {
  std::vector<Cpu*> all;
  all.reserve(cpus_.size());
  for (const auto& cpu : cpus_) {
    if (!cpu->replaced) all.push_back(cpu.get());
  }
  complete = true;
  if (!channels_[channel].inherited) return open_on(channel, all, {-1});

  std::vector<pid_t> threads = scope_.list_threads();
  for (int attempt = 1;; ++attempt) {
    Opened opened = open_on(channel, all, threads);
    std::vector<pid_t> later = scope_.list_threads();
    complete = std::includes(threads.begin(), threads.end(), later.begin(), later.end());
    if (complete || attempt == kAttachAttempts) return opened;
    threads = std::move(later);
  }
}

void RingSet::adopt(Opened&& opened) const {
  for (auto& [cpu, counter] : opened) {
    std::uint64_t id = 0;
    ioctl(counter.fd.get(), PERF_EVENT_IOC_ID, &id);
    Route& route = cpu->routes[id] = {counter.stream, counter.channel};
    if (ignores_own_hits(channels_[counter.channel].resolved.event)) {
      filter_own_hits(counter.fd.get());
      route.ignored_pid = getpid();
    }
    cpu->counters.push_back(std::move(counter));
  }
}

void RingSet::set_enabled(bool enabled) {
  enabled_ = enabled;
  for (const auto& cpu : cpus_) {
    if (!cpu->replaced) set_enabled(*cpu, enabled);
  }
}

void RingSet::set_enabled(Cpu& cpu, bool enabled) {
  cpu.heard_from = true;
  if (cpu.captures && enabled) cpu.captures->set_enabled(true);
  for (const Counter& counter : cpu.counters) {
    ioctl(counter.fd.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
  if (cpu.captures && !enabled) cpu.captures->set_enabled(false);
}

// Closing a probe takes tens of milliseconds on each CPU, which the rings cannot wait for.
template <typename Held>
void RingSet::close_aside(Held held) {
  closing_ = std::async(std::launch::async,
                        [earlier = std::move(closing_), held = std::move(held)]() mutable {
                          earlier = {};
                          held.clear();
                        });
}

void RingSet::set_muted(bool muted) {
  for (const auto& cpu : cpus_) ioctl(cpu->ring.fd(), PERF_EVENT_IOC_PAUSE_OUTPUT, muted ? 1 : 0);
}

// PERF_EVENT_IOC_PERIOD will seldom do: a timer's samples go on stating its first period, others
// state none and need a new id to tell them by, and children keep the period that they inherited.
bool RingSet::set_period(std::size_t channel, std::uint64_t period) {
  std::vector<Encoding>& encodings = channels_[channel].resolved.encodings;
  const std::vector<Encoding> before = encodings;
  for (Encoding& encoding : encodings) encoding.attr.sample_period = period;
  if (retune(channel, period)) return true;
  const bool was_inherited = channels_[channel].inherited;
  channels_[channel].inherited = channels_[channel].stays_inherited(scope_.privileged);
  if (reopen(channel)) return true;
  channels_[channel].inherited = was_inherited;
  encodings = before;
  return false;
}

// Hits can be many to a period, and a new event would drop those since the last sample.
bool RingSet::retune(std::size_t channel, std::uint64_t period) {
  if (!is_weighed_by_count(channels_[channel], period)) return false;
  for (const auto& cpu : cpus_) {
    for (const Counter& counter : cpu->counters) {
      if (counter.channel == channel &&
          (!(counter.stream->attr.sample_type & PERF_SAMPLE_READ) ||
           ioctl(counter.fd.get(), PERF_EVENT_IOC_PERIOD, &period) != 0)) {
        return false;
      }
    }
  }
  return true;
}

bool RingSet::reopen(std::size_t channel) {
  Opened opened;
  bool complete = false;
  try {
    opened = open_channel(channel, complete);
  } catch (const Error&) {
    return false;
  }
  if (!complete) return false;

  // Hits leave no gap: unwatched, a program would make a thousand times as many writes in it. A
  // hardware event must first give up its counter, which may be the only one of its kind.
  const bool overlaps = channels_[channel].resolved.event.counts_hits();
  std::vector<UniqueFd> old;
  for (const auto& cpu : cpus_) {
    const auto enable_new = [&] {
      for (const auto& [its_cpu, counter] : opened) {
        if (enabled_ && its_cpu == cpu.get()) ioctl(counter.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
      }
    };
    if (overlaps) enable_new();
    for (Counter& counter : cpu->counters) {
      if (counter.channel != channel) continue;
      ioctl(counter.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
      ioctl(counter.fd.get(), PERF_EVENT_IOC_ID, &cpu->closed_ids.emplace_back());
      add_drops(cpu->dropped_by_closed, counter.fd, channels_[channel]);
      old.push_back(std::move(counter.fd));
    }
    std::erase_if(cpu->counters, [](const Counter& counter) { return !counter.fd; });
    if (!overlaps) enable_new();
  }
  adopt(std::move(opened));
  close_aside(std::move(old));
  return true;
}

void RingSet::begin_pass(Nanoseconds horizon, bool mark_overflow, std::vector<RecordRef>& records) {
  if (scope_.hook) scope_.hook->answer_doorbell();
  for (const auto& cpu : cpus_) scan(*cpu, horizon, mark_overflow, records);
}

void RingSet::scan(Cpu& cpu, Nanoseconds horizon, bool mark_overflow,
                   std::vector<RecordRef>& records) {
  RingReader& reader = cpu.ring.reader();
  if (cpu.captures) cpu.captures->begin_pass();
  const std::size_t waiting = reader.begin_pass();
  cpu.pass = {.time = horizon, .bytes = waiting};
  if (waiting == 0) return;
  cpu.heard_from = true;
  const perf_event_attr& shared = channels_[0].resolved.encodings[0].attr;
  auto route = cpu.routes.end();
  for (Bytes record = reader.peek(); !record.empty(); record = reader.peek()) {
    const Nanoseconds time = time_of(record, shared);
    if (time >= horizon) break;
    reader.pop(record);
    const std::uint32_t type = header_of(record).type;
    if (type == PERF_RECORD_LOST) {
      cpu.drops.on_announcement(decode_lost(record), time);
      for (auto& [id, each] : cpu.routes) each.restart();
      if (mark_overflow) records.push_back({.time = time});
      continue;
    }
    const std::uint64_t id = id_of(record, shared);
    SampleCapture* capture = nullptr;
    if (cpu.captures && type == PERF_RECORD_SAMPLE) {
      if (id == cpu.captures->id()) {
        cpu.captures->on_own_record(record);
        continue;
      }
      capture = cpu.captures->on_sample(record);
      ++cpu.pass.samples;
    }
    cpu.drops.on_record(time);  // Not a capture's, which has its time in another place.
    if (route == cpu.routes.end() || route->first != id) route = cpu.routes.find(id);
    if (route == cpu.routes.end()) {
      unknown_samples_ += type == PERF_RECORD_SAMPLE ? 1 : 0;
      continue;
    }
    RecordRef ref{time, record, route->second.stream.get(), capture};
    if (type == PERF_RECORD_SAMPLE && !admit_sample(cpu, route->second, ref)) continue;
    if (type == PERF_RECORD_THROTTLE) {
      ++activity_[route->second.channel].throttles;
      route->second.restart();
    }
    records.push_back(ref);
  }
  if (mark_overflow && waiting + kLargestTaskRecord > reader.capacity()) {
    records.push_back({.time = cpu.drops.last_record()});
  }
}

// Counts and weighs it. False for one that stays in the ring.
bool RingSet::admit_sample(Cpu& cpu, Route& route, RecordRef& sample) {
  const perf_event_attr& attr = route.stream->attr;
  const ResolvedEvent& resolved = channels_[route.channel].resolved;
  const bool has_count = (attr.sample_type & PERF_SAMPLE_READ) != 0;
  if (has_count || resolved.event.counts_hits()) {
    const std::optional<SampleRecord> taken = decode_sample(sample.bytes, attr);
    if (!taken) return true;  // To be counted as malformed.
    if (!resolved.event.counts_hits()) {
      skipped_ += route.skips.on_sample(taken->count, taken->period, attr.freq != 0);
    } else if (has_count) {
      sample.hits = route.hits.on_sample(taken->count, resolved.encodings[0].attr.sample_period);
    } else {
      sample.hits = taken->period;
    }
  }
  if (route.ignored_pid && sampled_pid(sample.bytes, attr) == *route.ignored_pid) return false;
  // The idle loop's samples can flood a ring, but take no time from a program.
  ++cpu.samples[route.channel];
  if (route.stream->keeps_only_interrupts && sampled_pid(sample.bytes, attr) == 0) {
    const bool of_loop = is_of_idle_loop(sample.bytes, attr, *scope_.hook);
    if (resolved.event.measures_cpu_time()) cpu.idle.on_sample(of_loop);
    if (of_loop) return false;
  }
  ++total_counts_[route.channel];
  if (!resolved.event.counts_hits()) return true;
  ++activity_[route.channel].samples;
  activity_[route.channel].hits += sample.hits;
  return sample.hits != 0;
}

void RingSet::end_pass() {
  for (const auto& cpu : cpus_) {
    if (cpu->captures) cpu->captures->end_pass();
    const std::size_t size = cpu->ring.reader().capacity();
    const std::size_t room = size - std::min(size, cpu->ring.reader().end_pass());
    if (room < std::min(size / 2, 2 * kLargestRecord)) cpu->drops.on_nearly_full();
    if (cpu->captures) {
      cpu->pass.cut_stack = cpu->captures->make_room();
      cpu->sizer.observe(cpu->pass);
    }
    for (const std::uint64_t id : std::exchange(cpu->closed_ids, {})) cpu->routes.erase(id);
  }
}

// An event cannot move to another ring without a long wait, so new events take over.
void RingSet::resize_rings() {
  std::vector<std::unique_ptr<Cpu>> finished;
  std::vector<std::unique_ptr<Cpu>> fresh;
  for (std::unique_ptr<Cpu>& cpu : cpus_) {
    RingReader& reader = cpu->ring.reader();
    if (cpu->replaced) {
      if (!reader.has_unread()) finished.push_back(std::move(cpu));
      continue;
    }
    if (!enabled_ || cpu->sizer.wanted() == reader.capacity() ||
        cpu->pass.time < cpu->resizable_at) {
      continue;
    }
    cpu->resizable_at = cpu->pass.time + kResizeRetry;
    try {
      std::unique_ptr<Cpu> next = open_cpu(cpu->number, cpu->sizer.wanted());
      if (!next) continue;
      next->sizer = cpu->sizer;
      set_enabled(*cpu, false);
      set_enabled(*next, true);
      cpu->replaced = true;
      fresh.push_back(std::move(next));
    } catch (const Error&) {
      continue;  // Its deep stacks stay truncated, and are counted as that.
    }
  }
  std::erase(cpus_, nullptr);
  std::ranges::move(fresh, std::back_inserter(cpus_));
  for (const auto& cpu : finished) cpu->captures.reset();  // The hook knows it by its descriptor.
  if (!finished.empty()) close_aside(std::move(finished));
}

bool RingSet::has_unread() const {
  return std::ranges::any_of(cpus_,
                             [](const auto& cpu) { return cpu->ring.reader().has_unread(); });
}

// The hook's count, or 0 if it includes a timer that leaves idle time out, or keeps all of it.
std::uint64_t RingSet::idle_ticks(int cpu) const {
  const bool all_sampled = std::ranges::all_of(channels_, [](const Channel& channel) {
    return channel.keeps_only_interrupts || !channel.resolved.event.measures_cpu_time() ||
           channel.resolved.event.stack_depth == 0;
  });
  return scope_.hook && all_sampled ? scope_.hook->idle_ticks(cpu) : 0;
}

std::vector<Drops> RingSet::take_drops(Nanoseconds horizon) {
  std::vector<Drops> all;
  for (const auto& cpu : cpus_) {
    if (!cpu->drops.may_have_dropped()) {
      cpu->idle.restart(idle_ticks(cpu->number));
      continue;
    }
    CountedDrops counted = cpu->dropped_by_closed;
    for (const Counter& counter : cpu->counters) {
      add_drops(counted, counter.fd, channels_[counter.channel]);
    }
    if (cpu->captures) {
      const std::uint64_t lost = read_counter(cpu->captures->event()).lost;
      counted.all += lost;
      counted.of_cpu_clock += lost;
    }
    Drops& drops = all.emplace_back(cpu->drops.take(counted, horizon));
    if (drops.count == 0) continue;  // Before Linux 6.0 they are announced in the next pass.
    *std::max_element(cpu->samples.begin(), cpu->samples.end()) += drops.count;
    const std::uint64_t ticks = idle_ticks(cpu->number);
    drops.count = cpu->idle.wanted_among(drops.count, ticks);
    cpu->idle.restart(ticks);
  }
  return all;
}

std::uint64_t RingSet::take_corruptions() {
  std::uint64_t total = std::exchange(unknown_samples_, 0);
  for (const auto& cpu : cpus_) total += cpu->ring.reader().take_corruptions();
  return total;
}

std::vector<ChannelActivity> RingSet::take_activity() {
  for (std::size_t channel = 0; channel < activity_.size(); ++channel) {
    std::uint64_t& peak = activity_[channel].peak_samples;
    for (const auto& cpu : cpus_) peak = std::max(peak, std::exchange(cpu->samples[channel], 0));
  }
  return std::exchange(activity_, std::vector<ChannelActivity>(channels_.size()));
}

bool RingSet::has_burst() const {
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    const std::uint32_t burst = channels_[channel].resolved.encodings[0].attr.wakeup_events;
    const auto has_one = [&](const auto& cpu) { return cpu->samples[channel] >= burst; };
    if (burst != 0 && std::ranges::any_of(cpus_, has_one)) return true;
  }
  return false;
}

std::vector<std::uint64_t> RingSet::take_total_counts() {
  return std::exchange(total_counts_, std::vector<std::uint64_t>(channels_.size()));
}

std::map<int, CounterTimes> RingSet::counter_times(std::size_t channel) const {
  const bool has_reference = needs_time_reference(channels_[channel]);
  std::map<int, CounterTimes> by_cpu;
  for (const auto& cpu : cpus_) {
    for (const Counter& counter : cpu->counters) {
      if (counter.channel != channel) continue;
      const CounterTimes times = read_counter(counter.fd).times;
      CounterTimes& sum = by_cpu[cpu->number];
      (counter.is_time_reference ? sum.enabled : sum.running) += times.running;
      if (!has_reference) sum.enabled += times.enabled;
    }
  }
  if (!channels_[channel].inherited || has_reference) return by_cpu;
  // A thread's event for one CPU is also "enabled" while the thread runs on another.
  CounterTimes whole;
  for (const auto& [cpu, times] : by_cpu) {
    whole.enabled = std::max(whole.enabled, times.enabled);
    whole.running += times.running;
  }
  return {{-1, whole}};
}

void RingSet::follow_cpus(const CpuChange& change, std::vector<std::string>& notices) {
  const auto holds = [](const std::vector<int>& numbers, int cpu) {
    return std::ranges::find(numbers, cpu) != numbers.end();
  };
  // An event on a task outlives its CPU, and must not be opened twice.
  std::erase_if(cpus_, [&](const auto& cpu) {
    return scope_.privileged &&
           (holds(change.dead, cpu->number) || !holds(change.online, cpu->number));
  });
  const std::vector<int> open = cpus();
  for (const int cpu : change.online) {
    try {
      std::unique_ptr<Cpu> added = holds(open, cpu) ? nullptr : open_cpu(cpu, ring_bytes_);
      if (!added) continue;
      if (enabled_) set_enabled(*added, true);
      cpus_.push_back(std::move(added));
    } catch (const Error& refusal) {
      notices.push_back(fmt::format("CPU {} is not sampled: {}.", cpu, refusal.what()));
    }
  }
}

// Disabled. Null if it is offline.
std::unique_ptr<RingSet::Cpu> RingSet::open_cpu(int cpu, std::size_t bytes) const {
  std::unique_ptr<Cpu> mapped = map_cpu(cpu, bytes);
  for (std::size_t channel = 0; mapped && channel < channels_.size(); ++channel) {
    adopt(open_on(channel, {mapped.get()},
                  channels_[channel].inherited ? scope_.list_threads() : std::vector<pid_t>{-1}));
  }
  return mapped;
}

std::vector<int> RingSet::find_dead_cpus() {
  std::vector<int> dead;
  if (!enabled_ || channels_[0].inherited) return dead;
  for (const auto& cpu : cpus_) {
    if (std::exchange(cpu->heard_from, false) || cpu->counters.empty()) continue;
    const std::uint64_t clock = read_counter(cpu->counters[0].fd).times.enabled;
    if (clock == std::exchange(cpu->last_clock, clock)) dead.push_back(cpu->number);
  }
  return dead;
}

std::vector<int> RingSet::cpus() const {
  std::vector<int> numbers;
  numbers.reserve(cpus_.size());
  for (const auto& cpu : cpus_) {
    if (!cpu->replaced) numbers.push_back(cpu->number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::vector<int> RingSet::poll_descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(cpus_.size());
  for (const auto& cpu : cpus_) {
    if (!cpu->replaced) descriptors.push_back(cpu->ring.fd());
  }
  return descriptors;
}

std::size_t RingSet::ring_bytes() const {
  std::size_t bytes = 0;
  for (const auto& cpu : cpus_) bytes += cpu->ring.reader().capacity();
  return bytes;
}

}  // namespace oprof
