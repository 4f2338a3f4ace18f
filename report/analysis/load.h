// CPU time and load. Both come from a clock's samples, never from those of another event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// The part of `range` that these cover. They must be in order, and must not overlap.
Nanoseconds time_within(std::span<const TimeRange> ranges, TimeRange range);
// The part of `range` that was recorded.
Nanoseconds covered_time(const Profile& profile, TimeRange range);
bool lost_samples_within(const Profile& profile, TimeRange range);

// Whether the task is an idle CPU, which --idle samples.
bool is_idle(const Profile& profile, const Task& task);
// Whether the event's counts of that task say only that a CPU was idle. Its interrupts are real.
inline bool samples_idle_time(const Event& event) {
  return event.measures_cpu_time() || event.kind == EventKind::kHardware;
}
bool is_idle_time(const Profile& profile, const Count& count);
// Of a count of Profile::cpu_time or of a timer; 0 for an idle CPU.
Nanoseconds busy_time(const Profile& profile, const Count& count);
bool is_runnable(const Profile& profile, const Count& count);
// 0 unless it is a wait for a CPU.
Nanoseconds runnable_time(const Profile& profile, const Count& count);
// The most that were recorded at once, of all hosts; 0 if it is unknown.
std::uint32_t cpu_count(const Profile& profile);

// The counts that tell CPU time and have stacks: those of the first timer among the events.
// Nothing if no timer is among them.
std::optional<std::vector<Count>> timer_counts(const Profile& profile);

// Whether the load that goes with the event is that of the CPUs, and not of threads that wait.
inline bool loads_cpus(const Event& event) { return event.measure.sampled || !event.weighs_time(); }
inline const char* load_unit(const Event& event) {
  return loads_cpus(event) ? "CPUs busy" : "threads waiting";
}

struct LoadStep {
  TimeRange time;
  Nanoseconds recorded = 0;
  Nanoseconds timed = 0;  // The part of that whose load is known.
  double spent = 0;       // In nanoseconds, with an estimate for the samples that were lost.
  bool samples_lost = false;

  // The mean number of busy CPUs, or of waiting threads. Nothing where no clock ran, and where
  // samples were lost and nothing tells what they stood for.
  [[nodiscard]] std::optional<double> load() const {
    if (timed == 0 || (samples_lost && spent == 0)) return std::nullopt;
    return spent / static_cast<double>(timed);
  }
};

// The recorded time in steps of local time, in order and without the gaps. The profile must have
// been loaded with with_load() of the same step, or of one that divides it.
class Load {
 public:
  // A step's `recorded` is the part in which that event was on.
  static Load of_event(const Profile& profile, EventId event, Nanoseconds step);
  static Load of_cpus(const Profile& profile, Nanoseconds step);

  [[nodiscard]] const std::vector<LoadStep>& steps() const { return steps_; }
  // The step that a count of that time belongs to. There must be one.
  [[nodiscard]] std::size_t index_of(WallTime time) const;

 private:
  Load(const Profile& profile, std::span<const TimeRange> timed, Nanoseconds step);
  std::span<LoadStep> steps_within(TimeRange range);
  void mark_loss(TimeRange range);
  void spread(TimeRange range, double lost_time, double most_load);

  std::vector<LoadStep> steps_;
};

Detail with_load(Detail detail, Nanoseconds step);
// A multiple of the loaded step. One shorter than the stored step would show all of that one's
// samples as a spike.
Nanoseconds shown_step(const Profile& profile, Nanoseconds loaded);

// What to multiply sampled CPU time by, to make up for the samples that were lost. Nothing if that
// cannot be known.
std::optional<double> loss_factor(const Profile& profile);

}  // namespace oprof
