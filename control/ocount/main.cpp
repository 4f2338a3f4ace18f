#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <set>

#include "control/command/held_command.h"
#include "control/ocount/formats.h"
#include "control/ocount/meter.h"
#include "control/ocount/watch.h"
#include "events/machine.h"
#include "libop/base/console.h"
#include "libop/base/output_file.h"

namespace oprof {
namespace {

constexpr Nanoseconds kForever = std::numeric_limits<Nanoseconds>::max();

// Only root may count CPUs or others' processes, so such counts are not for everyone to read.
Readers readers_of_counts(const CountRequest& request) {
  const bool own =
      request.scope == CountScope::kCommand || (!request.counts_cpus() && ::geteuid() != 0);
  return own ? Readers::kAnyone : Readers::kOwner;
}

// Each event takes a descriptor for each CPU or thread. The command keeps the limit it had.
class RaisedFileLimit {
 public:
  RaisedFileLimit() {
    ::getrlimit(RLIMIT_NOFILE, &usual_);
    const rlimit raised{usual_.rlim_max, usual_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &raised);
  }
  RaisedFileLimit(const RaisedFileLimit&) = delete;
  RaisedFileLimit& operator=(const RaisedFileLimit&) = delete;
  ~RaisedFileLimit() { ::setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
};

std::vector<ResolvedEvent> events_to_count(const CountRequest& request) {
  Resolution resolution = resolve_events(request.events, {.counting = true});
  for (const std::string& text : resolution.notes) note(text);
  for (const std::string& text : resolution.warnings) warn(text);
  for (const ResolvedEvent& event : resolution.events) {
    for (const Encoding& encoding : event.encodings) {
      if (!request.verbose) continue;
      note(fmt::format("{}: type {}, config {:#x}", event.spec, encoding.attr.type,
                       encoding.attr.config));
    }
  }
  return std::move(resolution.events);
}

class Counting {
 public:
  explicit Counting(const CountRequest& request)
      : request_(request),
        events_(events_to_count(request)),
        output_(request.output_file.empty() ? "-" : request.output_file),
        watch_(request) {}

  int run() {
    std::vector<Measurement> runs;
    std::optional<Progress> progress;
    if (request_.runs > 1) progress.emplace("Running");
    while (runs.size() < request_.runs && (runs.empty() || !watch_.interrupted())) {
      if (progress) progress->update(runs.size(), request_.runs);
      Measurement measurement = run_once();
      // A run that was cut short would spoil the mean.
      if (runs.empty() || !watch_.interrupted()) runs.push_back(std::move(measurement));
    }
    progress.reset();
    if (request_.interval == 0) print(runs);
    return status_;
  }

 private:
  [[nodiscard]] std::vector<int> ids_to_count(const HeldCommand* command) const {
    if (request_.scope == CountScope::kCommand) return {command->pid()};
    return request_.counts_cpus() ? request_.ids : threads_to_count(request_);
  }

  Measurement run_once() {
    std::optional<HeldCommand> held;
    HeldCommand* command = request_.command.empty() ? nullptr : &held.emplace(request_.command);
    const RaisedFileLimit limit;
    Meter meter(events_, request_.scope, ids_to_count(command));
    meter.start();
    if (command != nullptr) {
      command->release();
    } else if (request_.duration == 0 && request_.intervals == 0) {
      note(fmt::format("ocount: Press Ctl-c or 'kill -SIGINT {}' to stop counting", ::getpid()));
    }
    const Nanoseconds end = request_.duration > 0 ? monotonic_now() + request_.duration : kForever;
    if (request_.interval > 0) {
      print_intervals(meter, command, end);
    } else {
      watch_.wait_until(end, meter, command);
    }
    meter.stop();
    Measurement measurement = meter.measure();
    warn_of_lost_hits(meter);
    if (command != nullptr) {
      watch_.wait_until(kForever, meter, command);
      if (command->wait() != 0) status_ = command->wait();
    }
    return measurement;
  }

  void print_intervals(Meter& meter, HeldCommand* command, Nanoseconds end) {
    Measurement earlier;
    Nanoseconds deadline = monotonic_now();
    for (std::uint64_t done = 1;; ++done) {
      deadline = std::min(end, deadline + request_.interval);
      const bool goes_on = watch_.wait_until(deadline, meter, command);
      Measurement latest = meter.measure();
      print({latest.since(earlier)});
      earlier = std::move(latest);
      if (!goes_on || deadline == end || done == request_.intervals) return;
    }
  }

  void print(const std::vector<Measurement>& runs) {
    const CountTotal tally = tally_runs(request_, events_, runs);
    output_.write(format_tally(request_, events_, tally, wall_now()));
    // Only now does the file take its name, so that a failed run leaves the last good one.
    output_.commit(readers_of_counts(request_));
    for (const CountRow& row : tally.rows) {
      const ResolvedEvent& event = events_[row.event];
      if (row.state == CountState::kNotSupported) {
        say_once(fmt::format("{} is not supported: {}", event.event.name, event.unsupported));
      } else if (row.state == CountState::kNotCounted) {
        say_once(fmt::format("{} never got a counter: {}", event.event.name, starvation_advice()));
      }
    }
    if (tally.scaled) {
      say_once("Counts below 100% are estimates: those events took turns on the counters.");
    }
  }

  static std::string starvation_advice() {
    if (read_kernel_number("/proc/sys/kernel/nmi_watchdog").value_or(0) == 0) {
      return "count fewer events at once, or for longer";
    }
    return "the NMI watchdog holds one, which sysctl kernel.nmi_watchdog=0 frees";
  }

  void warn_of_lost_hits(const Meter& meter) const {
    for (std::size_t event = 0; event < events_.size(); ++event) {
      if (const std::uint64_t lost = meter.lost_hits(event); lost > 0) {
        warn(
            fmt::format("{} may be short by up to {}: hits came faster than they could be read. "
                        "--system-wide and --thread-list lose none.",
                        events_[event].event.name, lost));
      }
    }
  }

  void say_once(const std::string& text) {
    if (said_.insert(text).second) note(text);
  }

  const CountRequest& request_;
  std::vector<ResolvedEvent> events_;
  OutputFile output_;
  Watch watch_;
  std::set<std::string> said_;
  int status_ = 0;
};

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("ocount", [&] {
    const auto request = oprof::parse_count_request(argc, argv);
    return request ? oprof::Counting(*request).run() : 0;
  });
}
