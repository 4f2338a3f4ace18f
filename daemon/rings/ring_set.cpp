#include "daemon/rings/ring_set.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <unordered_map>
#include <utility>

#include "events/open.h"

namespace oprof {
namespace {

constexpr std::uint64_t kReadLost = 1U << 4;  // PERF_FORMAT_LOST, from Linux 6.0.
constexpr std::size_t kLargestTaskRecord = 4096 + 256;
constexpr std::size_t kLargestRecord = 64 << 10;
constexpr int kAttachAttempts = 4;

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

UniqueFd open_counter(const Channel& channel, perf_event_attr attr, EventTarget target) {
  attr.inherit = channel.inherited;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | kReadLost;
  UniqueFd counter = try_open_event(attr, target);
  if (!counter && errno == EINVAL) {
    attr.read_format &= ~kReadLost;
    counter = try_open_event(attr, target);
  }
  if (!counter && errno != ESRCH) {
    const int errnum = errno;
    throw explain_open_failure(channel.resolved.event, attr, target, errnum);
  }
  return counter;
}

}  // namespace

struct RingSet::Counter {
  UniqueFd fd;
  std::size_t channel = 0;
  std::shared_ptr<const Stream> stream;
};

struct RingSet::Cpu {
  // What a record's id leads to. It outlives its counter, whose records may still be in the ring.
  struct Route {
    std::shared_ptr<const Stream> stream;
    std::size_t channel = 0;
  };

  Cpu(int cpu, UniqueFd owner, std::size_t bytes) : number(cpu), ring(std::move(owner), bytes) {}

  [[nodiscard]] std::uint64_t count_lost() const {
    std::uint64_t lost = lost_by_closed;
    for (const Counter& counter : counters) lost += read_counter(counter.fd).lost;
    return lost;
  }

  int number;
  Ring ring;
  std::vector<Counter> counters;
  std::unordered_map<std::uint64_t, Route> routes;
  std::vector<std::uint64_t> closed_ids;  // Their routes go after the next whole pass.
  std::vector<std::uint64_t> samples;     // By channel.
  std::uint64_t lost_announced = 0;       // By records, which come only once there is room again.
  std::uint64_t lost_by_closed = 0;
  std::uint64_t lost_reported = 0;
  bool ran_high = false;
  bool heard_from = false;
  std::uint64_t last_clock = 0;
};

RingSet::RingSet(RingScope scope, std::size_t ring_bytes, std::vector<Channel> channels)
    : scope_(std::move(scope)), ring_bytes_(ring_bytes), channels_(std::move(channels)) {
  if (channels_.empty()) return;
  for (const int cpu : scope_.cpus) map_cpu(cpu);
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    bool complete = false;
    adopt(open_channel(channel, complete));
  }
}

RingSet::~RingSet() = default;

RingSet::Cpu* RingSet::map_cpu(int cpu) {
  UniqueFd owner = open_ring_owner(
      cpu, std::max<std::size_t>(1, static_cast<std::size_t>(scope_.wake_share * ring_bytes_)),
      scope_.privileged);
  if (!owner) return nullptr;
  cpus_.push_back(std::make_unique<Cpu>(cpu, std::move(owner), ring_bytes_));
  cpus_.back()->samples.resize(channels_.size());
  return cpus_.back().get();
}

RingSet::Opened RingSet::open_on(std::size_t channel, const std::vector<Cpu*>& cpus,
                                 const std::vector<pid_t>& threads) const {
  const Channel& wanted = channels_[channel];
  Opened opened;
  for (Cpu* cpu : cpus) {
    const Encoding* encoding = wanted.resolved.encoding_for(cpu->number);
    if (encoding == nullptr) continue;
    const auto stream = std::make_shared<const Stream>(Stream{encoding->attr, wanted.event});
    for (const pid_t thread : threads) {
      UniqueFd fd = open_counter(wanted, encoding->attr, {.pid = thread, .cpu = cpu->number});
      if (!fd) continue;
      if (ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, cpu->ring.fd()) != 0) {
        throw os_error("cannot direct " + wanted.resolved.event.name + " into its ring");
      }
      ignore_own_hits(wanted.resolved, fd.get());
      opened.emplace_back(cpu, Counter{std::move(fd), channel, stream});
    }
  }
  return opened;
}

// A thread that starts while we open may or may not have inherited the event, so we start again.
RingSet::Opened RingSet::open_channel(std::size_t channel, bool& complete) const {
  std::vector<Cpu*> all;
  all.reserve(cpus_.size());
  for (const auto& cpu : cpus_) all.push_back(cpu.get());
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
    cpu->routes[id] = {counter.stream, counter.channel};
    if (enabled_) ioctl(counter.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
    cpu->counters.push_back(std::move(counter));
  }
}

void RingSet::set_enabled(bool enabled) {
  enabled_ = enabled;
  for (const auto& cpu : cpus_) {
    cpu->heard_from = true;
    for (const Counter& counter : cpu->counters) {
      ioctl(counter.fd.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
  }
}

void RingSet::set_muted(bool muted) {
  for (const auto& cpu : cpus_) ioctl(cpu->ring.fd(), PERF_EVENT_IOC_PAUSE_OUTPUT, muted ? 1 : 0);
}

// PERF_EVENT_IOC_PERIOD will not do: a timer's samples go on stating its first period, others
// state none and need a new id to tell them by, and children keep the period that they inherited.
bool RingSet::set_period(std::size_t channel, std::uint64_t period) {
  std::vector<Encoding>& encodings = channels_[channel].resolved.encodings;
  const std::vector<Encoding> before = encodings;
  for (Encoding& encoding : encodings) encoding.attr.sample_period = period;
  // Each child would start the period afresh, and a short one never reach it.
  const bool was_inherited = channels_[channel].inherited;
  if (scope_.privileged && encodings[0].attr.type != PERF_TYPE_BREAKPOINT) {
    channels_[channel].inherited = false;
  }
  if (reopen(channel)) return true;
  channels_[channel].inherited = was_inherited;
  encodings = before;
  return false;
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

  std::vector<UniqueFd> old;
  for (const auto& cpu : cpus_) {
    for (Counter& counter : cpu->counters) {
      if (counter.channel != channel) continue;
      ioctl(counter.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
      ioctl(counter.fd.get(), PERF_EVENT_IOC_ID, &cpu->closed_ids.emplace_back());
      cpu->lost_by_closed += read_counter(counter.fd).lost;
      old.push_back(std::move(counter.fd));
    }
    std::erase_if(cpu->counters, [](const Counter& counter) { return !counter.fd; });
  }
  adopt(std::move(opened));
  // Closing a probe takes tens of milliseconds on each CPU, which the rings cannot wait for.
  closing_ = std::async(std::launch::async,
                        [earlier = std::move(closing_), old = std::move(old)]() mutable {
                          earlier = {};
                          old.clear();
                        });
  return true;
}

void RingSet::begin_pass(Nanoseconds horizon, bool mark_overflow, std::vector<RecordRef>& records) {
  for (const auto& cpu : cpus_) scan(*cpu, horizon, mark_overflow, records);
}

void RingSet::scan(Cpu& cpu, Nanoseconds horizon, bool mark_overflow,
                   std::vector<RecordRef>& records) {
  RingReader& reader = cpu.ring.reader();
  const std::size_t waiting = reader.begin_pass();
  if (waiting == 0) return;
  cpu.heard_from = true;
  const perf_event_attr& shared = channels_[0].resolved.encodings[0].attr;
  Nanoseconds latest = 0;
  auto route = cpu.routes.end();
  for (Bytes record = reader.peek(); !record.empty(); record = reader.peek()) {
    const Nanoseconds time = time_of(record, shared);
    if (time >= horizon) break;
    reader.pop(record);
    latest = time;
    const std::uint32_t type = header_of(record).type;
    if (type == PERF_RECORD_LOST) {
      cpu.lost_announced += decode_lost(record);
      if (mark_overflow) records.push_back({.time = time});
      continue;
    }
    const std::uint64_t id = id_of(record, shared);
    if (route == cpu.routes.end() || route->first != id) route = cpu.routes.find(id);
    if (route == cpu.routes.end()) continue;
    if (type == PERF_RECORD_SAMPLE) ++cpu.samples[route->second.channel];
    records.push_back({time, record, route->second.stream.get()});
  }
  if (mark_overflow && waiting + kLargestTaskRecord > reader.capacity()) {
    records.push_back({.time = latest});
  }
}

void RingSet::end_pass() {
  for (const auto& cpu : cpus_) {
    const std::size_t room = ring_bytes_ - std::min(ring_bytes_, cpu->ring.reader().end_pass());
    if (room < std::min(ring_bytes_ / 2, 2 * kLargestRecord)) cpu->ran_high = true;
    for (const std::uint64_t id : std::exchange(cpu->closed_ids, {})) cpu->routes.erase(id);
  }
}

bool RingSet::has_unread() const {
  return std::ranges::any_of(cpus_,
                             [](const auto& cpu) { return cpu->ring.reader().has_unread(); });
}

std::uint64_t RingSet::take_lost() {
  std::uint64_t total = 0;
  for (const auto& cpu : cpus_) {
    std::uint64_t lost = std::max(cpu->lost_announced, cpu->lost_reported);
    // Reading interrupts the CPU, so only where there is reason to.
    if (std::exchange(cpu->ran_high, false)) lost = std::max(lost, cpu->count_lost());
    const std::uint64_t fresh = lost - std::exchange(cpu->lost_reported, lost);
    *std::max_element(cpu->samples.begin(), cpu->samples.end()) += fresh;
    total += fresh;
  }
  return total;
}

std::uint64_t RingSet::take_corruptions() {
  std::uint64_t total = 0;
  for (const auto& cpu : cpus_) total += cpu->ring.reader().take_corruptions();
  return total;
}

std::vector<std::uint64_t> RingSet::take_peak_counts() {
  std::vector<std::uint64_t> peaks(channels_.size());
  for (const auto& cpu : cpus_) {
    for (std::size_t channel = 0; channel < peaks.size(); ++channel) {
      peaks[channel] = std::max(peaks[channel], std::exchange(cpu->samples[channel], 0));
    }
  }
  return peaks;
}

std::map<int, CounterTimes> RingSet::counter_times(std::size_t channel) const {
  std::map<int, CounterTimes> by_cpu;
  for (const auto& cpu : cpus_) {
    for (const Counter& counter : cpu->counters) {
      if (counter.channel != channel) continue;
      const CounterTimes times = read_counter(counter.fd).times;
      by_cpu[cpu->number].enabled += times.enabled;
      by_cpu[cpu->number].running += times.running;
    }
  }
  if (!channels_[channel].inherited) return by_cpu;
  // A thread's event for one CPU is also "enabled" while the thread runs on another.
  CounterTimes whole;
  for (const auto& [cpu, times] : by_cpu) {
    whole.enabled = std::max(whole.enabled, times.enabled);
    whole.running += times.running;
  }
  return {{-1, whole}};
}

void RingSet::remove_cpu(int cpu) {
  std::erase_if(cpus_, [&](const auto& known) { return known->number == cpu; });
}

void RingSet::add_cpu(int cpu) {
  if (channels_.empty()) return;
  Cpu* mapped = map_cpu(cpu);
  if (mapped == nullptr) return;
  try {
    for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
      adopt(open_on(channel, {mapped},
                    channels_[channel].inherited ? scope_.list_threads() : std::vector<pid_t>{-1}));
    }
  } catch (const Error&) {
    remove_cpu(cpu);
    throw;
  }
}

std::vector<int> RingSet::find_dead_cpus() {
  std::vector<int> dead;
  if (!enabled_ || channels_.empty() || channels_[0].inherited) return dead;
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
  for (const auto& cpu : cpus_) numbers.push_back(cpu->number);
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::vector<int> RingSet::poll_descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(cpus_.size());
  for (const auto& cpu : cpus_) descriptors.push_back(cpu->ring.fd());
  return descriptors;
}

}  // namespace oprof
