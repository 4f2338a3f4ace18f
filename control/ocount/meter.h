// The open counters of one run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "control/ocount/request.h"
#include "control/ocount/tally.h"
#include "control/ocount/tree_probe.h"
#include "events/open.h"
#include "events/resolve.h"
#include "libop/base/unique_fd.h"

namespace oprof {

class Meter {
 public:
  // `ids` are CPUs or threads, by the scope. An event that cannot be opened has its reason put in
  // `unsupported`, and one that is allowed only in user mode is narrowed to that. Throws Error if
  // the target is gone, or if no event is allowed.
  Meter(std::vector<ResolvedEvent>& events, CountScope scope, std::vector<int> ids);

  // A command's counters start by themselves, when it calls exec.
  void start();
  void stop();
  // Call drain() when one of these is readable.
  [[nodiscard]] std::vector<int> descriptors() const;
  void drain();
  // Since start().
  Measurement measure();
  // Hits of that event's probe that could not be told apart from other processes'.
  [[nodiscard]] std::uint64_t lost_hits(std::size_t event) const;

 private:
  // In a thread on a hybrid CPU, it has a counter for each type of core, or for each CPU.
  struct Gauge {
    std::size_t event = 0;
    int id = 0;
    std::vector<UniqueFd> counters;
    // For an event that some cores lack: the thread's time on each CPU that has it.
    std::vector<UniqueFd> clocks;
  };

  [[nodiscard]] bool counts_cpus() const;
  void open(std::size_t index, ResolvedEvent& event);
  void open_gauges(std::size_t index, ResolvedEvent& event);
  void open_in_thread(ResolvedEvent& event, const Encoding& encoding, Gauge& gauge) const;
  void open_counter(ResolvedEvent& event, perf_event_attr attr, EventTarget target,
                    std::vector<UniqueFd>& opened) const;
  void switch_gauges(unsigned long request) const;

  CountScope scope_;
  std::vector<int> ids_;
  std::vector<Gauge> gauges_;
  std::map<std::size_t, TreeProbe> probes_;
  Nanoseconds started_ = 0;
  Nanoseconds stopped_ = 0;
};

}  // namespace oprof
