#include "control/ocount/meter.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "events/names.h"
#include "events/open.h"
#include "libop/base/console.h"
#include "libop/base/error.h"

namespace oprof {
namespace {

// The kernel's answer for one event, which need not stop the others.
class Refusal : public Error {
 public:
  Refusal(const Error& error, int errnum) : Error(error), errnum_(errnum) {}
  [[nodiscard]] bool is_denial() const { return errnum_ == EACCES || errnum_ == EPERM; }

 private:
  int errnum_;
};

// Without kernel mode these would read 0, which is a wrong answer and not a partial one.
bool means_something_in_user_mode(const Event& event) {
  const GenericEvent* generic = find_generic_event(event.name);
  if (generic != nullptr && generic->only_in_kernel()) return false;
  return event.user && (event.kind != EventKind::kProbe || event.name.starts_with("mem:") ||
                        event.name.starts_with("syscalls:"));
}

void narrow_to_user_mode(ResolvedEvent& event) {
  for (Encoding& encoding : event.encodings) {
    encoding.attr.exclude_kernel = encoding.attr.exclude_hv = 1;
  }
  // The clocks count all of a task's time, whatever modes they are told to leave out.
  if (event.event.kind == EventKind::kTimer) return;
  event.event.kernel = false;
  note(fmt::format("{} is counted in user mode only: kernel mode needs root.", event.event.name));
}

// Each of a thread's counters is enabled throughout, and runs while the thread is on its CPUs.
Reading read_together(const std::vector<UniqueFd>& counters) {
  Reading reading;
  for (const UniqueFd& counter : counters) {
    std::uint64_t fields[3] = {};
    if (::read(counter.get(), fields, sizeof fields) < 0) throw os_error("cannot read a counter");
    reading.value += fields[0];
    reading.enabled_ns = std::max(reading.enabled_ns, fields[1]);
    reading.running_ns += fields[2];
  }
  return reading;
}

}  // namespace

Meter::Meter(std::vector<ResolvedEvent>& events, CountScope scope, std::vector<int> ids)
    : scope_(scope), ids_(std::move(ids)) {
  std::optional<Refusal> denial;
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (!events[index].unsupported.empty()) continue;
    try {
      open(index, events[index]);
    } catch (const Refusal& refusal) {
      std::erase_if(gauges_, [index](const Gauge& gauge) { return gauge.event == index; });
      events[index].unsupported = refusal.describe();
      if (refusal.is_denial() && !denial) denial = refusal;
    }
  }
  if (denial && gauges_.empty() && probes_.empty()) throw Error(denial->what(), denial->fix());
}

bool Meter::counts_cpus() const {
  return scope_ == CountScope::kSystem || scope_ == CountScope::kCpus;
}

void Meter::open(std::size_t index, ResolvedEvent& event) {
  const bool follows_forks = scope_ == CountScope::kCommand || scope_ == CountScope::kProcesses;
  if (!follows_forks || event.encodings.front().can_be_inherited())
    return open_gauges(index, event);
  try {
    probes_.try_emplace(index, event, ids_, scope_ == CountScope::kCommand);
  } catch (const Error& error) {
    throw Refusal(error, ::geteuid() == 0 ? EINVAL : EACCES);
  }
}

void Meter::open_gauges(std::size_t index, ResolvedEvent& event) {
  bool opened = false;
  for (const int id : ids_) {
    Gauge gauge{.event = index, .id = id};
    for (const Encoding& encoding : event.encodings) {
      if (!counts_cpus()) {
        open_in_thread(event, encoding, gauge);
      } else if (encoding.applies_to(id)) {
        open_counter(event, encoding.attr, {.cpu = id}, gauge.counters);
      }
    }
    if (gauge.counters.empty()) continue;
    gauges_.push_back(std::move(gauge));
    opened = true;
  }
  if (opened) return;
  if (counts_cpus()) {
    event.unsupported = "it does not exist on those CPUs";
  } else if (std::ranges::all_of(event.encodings, &Encoding::awaits_cpus)) {
    event.unsupported = "the CPUs that have it are offline";
  } else {
    throw Error("the target ended before it could be counted");
  }
}

void Meter::open_in_thread(ResolvedEvent& event, const Encoding& encoding, Gauge& gauge) const {
  if (encoding.awaits_cpus()) return;
  for (const int cpu : encoding.needs_cpu ? encoding.cpus : std::vector{-1}) {
    open_counter(event, encoding.attr, {gauge.id, cpu}, gauge.counters);
  }
  if (!event.partial) return;
  perf_event_attr clock{};
  clock.type = PERF_TYPE_SOFTWARE;
  clock.config = PERF_COUNT_SW_DUMMY;
  clock.exclude_kernel = 1;
  for (const int cpu : encoding.cpus) open_counter(event, clock, {gauge.id, cpu}, gauge.clocks);
}

// Adds none for a thread that has ended.
void Meter::open_counter(ResolvedEvent& event, perf_event_attr attr, EventTarget target,
                         std::vector<UniqueFd>& opened) const {
  attr.disabled = 1;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.inherit = scope_ == CountScope::kCommand || scope_ == CountScope::kProcesses;
  attr.enable_on_exec = scope_ == CountScope::kCommand;
  UniqueFd fd = try_open_event(attr, target);
  if (!fd && errno == EACCES && attr.exclude_kernel == 0 &&
      means_something_in_user_mode(event.event)) {
    attr.exclude_kernel = attr.exclude_hv = 1;
    fd = try_open_event(attr, target);
    if (fd) narrow_to_user_mode(event);
  }
  const int errnum = errno;
  if (fd) return opened.push_back(std::move(fd));
  if (errnum == ESRCH) return;
  if (errnum == EMFILE) throw explain_open_failure(event.event, attr, target, errnum);
  if (errnum == EINVAL && !counts_cpus() && attr.type >= PERF_TYPE_MAX) {
    throw Refusal(Error("it is not counted for single tasks", "use --system-wide"), errnum);
  }
  throw Refusal(explain_open_failure(event.event, attr, target, errnum), errnum);
}

void Meter::switch_gauges(unsigned long request) const {
  for (const Gauge& gauge : gauges_) {
    for (const UniqueFd& counter : gauge.counters) ::ioctl(counter.get(), request, 0);
    for (const UniqueFd& clock : gauge.clocks) ::ioctl(clock.get(), request, 0);
  }
}

void Meter::start() {
  for (auto& [event, probe] : probes_) probe.start();
  started_ = monotonic_now();
  if (scope_ != CountScope::kCommand) switch_gauges(PERF_EVENT_IOC_ENABLE);
}

void Meter::stop() {
  if (stopped_ != 0) return;
  switch_gauges(PERF_EVENT_IOC_DISABLE);
  stopped_ = monotonic_now();
  for (auto& [event, probe] : probes_) probe.stop();
}

std::vector<int> Meter::descriptors() const {
  std::vector<int> fds;
  for (const auto& [event, probe] : probes_) {
    for (const int fd : probe.descriptors()) fds.push_back(fd);
  }
  return fds;
}

void Meter::drain() {
  for (auto& [event, probe] : probes_) probe.drain();
}

Measurement Meter::measure() {
  Measurement measurement{.elapsed = (stopped_ != 0 ? stopped_ : monotonic_now()) - started_};
  for (const Gauge& gauge : gauges_) {
    Reading& reading = measurement.readings.emplace_back(read_together(gauge.counters));
    reading.event = gauge.event;
    reading.id = gauge.id;
    if (!gauge.clocks.empty()) reading.enabled_ns = read_together(gauge.clocks).running_ns;
  }
  drain();
  for (const auto& [event, probe] : probes_) {
    for (const auto& [thread, hits] : probe.hits()) {
      measurement.readings.push_back({event, thread, hits});
    }
  }
  return measurement;
}

std::uint64_t Meter::lost_hits(std::size_t event) const {
  const auto probe = probes_.find(event);
  return probe == probes_.end() ? 0 : probe->second.lost();
}

}  // namespace oprof
