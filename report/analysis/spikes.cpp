// Each program has a series of weights over time for each event, and so has each function on its
// stacks. The functions' series show what the program's hides: a busy loop that turns to other
// work, or a wait for a lock among idle threads, whose total waiting never changes. The episodes
// of all series are then merged, so that one incident is one row.
#include "report/analysis/spikes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>

#include "libop/present/numbers.h"
#include "report/analysis/blame.h"
#include "report/analysis/episodes.h"
#include "report/analysis/groups.h"
#include "report/analysis/load.h"
#include "report/analysis/transform.h"
#include "report/analysis/wait_kinds.h"

namespace oprof {
namespace {

// The least that is worth a row, as time spent beyond the usual.
constexpr Nanoseconds kLeastWork = 200 * kMillisecond;
constexpr Nanoseconds kLeastWaiting = 500 * kMillisecond;
constexpr double kLeastBytes = 1 << 20;
constexpr Nanoseconds kShortestDip = 500 * kMillisecond;  // A busy neighbour causes shorter ones.
constexpr Nanoseconds kLongestStartOrEnd = kSecond;
constexpr double kLeastShareOfAFunction = 0.2;

// The steps in which an event was recorded, with the gaps left out.
class SpikeSteps {
 public:
  SpikeSteps(const Profile& profile, EventId id, Nanoseconds step) : step_(step) {
    const Event& event = profile.events[id];
    // On a whole machine these never fall silent, so before and after their counts they were off.
    const bool is_steady =
        !event.measures_cpu_time() && (!loads_cpus(event) || event.frequency_hz != 0);
    TimeRange seen;
    for (const Count& count : profile.counts) {
      if (count.event == id) seen = seen.spanning({count.time, count.time + 1});
    }
    const Load load = Load::of_event(profile, id, step);
    for (LoadStep one : load.steps()) {
      if (event.measures_cpu_time() && !profile.timed_coverage.empty()) {
        one.recorded = std::min(one.recorded, time_within(profile.timed_coverage, one.time));
      }
      if (is_steady && profile.system_wide && !one.time.overlaps(seen)) continue;
      if (2 * one.recorded >= step) steps_.push_back(one);
    }
  }

  [[nodiscard]] std::size_t size() const { return steps_.size(); }
  [[nodiscard]] const LoadStep& operator[](std::size_t index) const { return steps_[index]; }
  [[nodiscard]] std::optional<std::size_t> index_of(WallTime time) const {
    const auto at =
        std::ranges::upper_bound(steps_, time, {}, [](auto& one) { return one.time.end; });
    if (at == steps_.end() || time < at->time.begin) return std::nullopt;
    return at - steps_.begin();
  }
  // As if all of its step had been recorded.
  [[nodiscard]] double weight(const Count& count, std::size_t index) const {
    return static_cast<double>(count.weight) * static_cast<double>(step_) /
           static_cast<double>(steps_[index].recorded);
  }
  [[nodiscard]] TimeRange time_of(const Episode& episode) const {
    return {steps_[episode.begin].time.begin, steps_[episode.end - 1].time.end};
  }
  [[nodiscard]] std::vector<std::size_t> without_losses() const {
    std::vector<std::size_t> kept;
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      if (!steps_[index].samples_lost) kept.push_back(index);
    }
    return kept;
  }

 private:
  Nanoseconds step_;
  std::vector<LoadStep> steps_;
};

// A series is too low where samples or stacks were lost, and the rest would look like a burst.
double usual_among(std::span<const double> series, std::span<const std::size_t> sound_steps) {
  if (sound_steps.size() < kFewestSteps || sound_steps.size() == series.size()) {
    return usual_level(series);
  }
  std::vector<double> sound(sound_steps.size());
  std::ranges::transform(sound_steps, sound.begin(), [&](std::size_t at) { return series[at]; });
  return usual_level(sound);
}

struct PlacedCount {
  std::size_t step = 0;
  const Count* count = nullptr;
};

// One program's counts of one event.
struct Track {
  Symptom symptom;
  std::vector<PlacedCount> counts;
  std::vector<PlacedCount> parked;
};

// When a program did anything: took a sample, or ended a wait.
struct Activity {
  TimeRange time;
  std::vector<bool> parts = std::vector<bool>(kFewestSteps);
};

struct Anomaly {
  Spike spike;
  const Track* track = nullptr;
  Episode episode;
  double size = 0;  // Its excess, in nanoseconds or their like.
  bool of_function = false;
};

class SpikeFinder {
 public:
  SpikeFinder(const Functions& functions, Nanoseconds step)
      : functions_(functions), profile_(functions.profile()), step_(step), stacks_(functions) {
    for (EventId event = 0; event < profile_.events.size(); ++event) {
      steps_.emplace_back(profile_, event, step);
    }
    sort_counts();
  }

  Spikes find() {
    for (auto& [key, track] : tracks_) examine(track);
    std::vector<Anomaly> rows = merge_anomalies();
    std::ranges::stable_sort(rows, std::greater(), &Anomaly::size);
    Spikes found{.step = step_, .too_short = std::ranges::all_of(steps_, [](const auto& steps) {
                                  return steps.size() < kFewestSteps;
                                })};
    found.spikes.reserve(rows.size());
    for (Anomaly& row : rows) {
      row.spike.function = blame(row);
      found.spikes.push_back(std::move(row.spike));
    }
    return found;
  }

 private:
  [[nodiscard]] bool waits(const Symptom& symptom) const {
    const Event& event = profile_.events[symptom.event];
    return !loads_cpus(event) && event.weighs_time();
  }

  void sort_counts() {
    const std::vector<ImageId> programs = first_versions(profile_);
    WaitKinds kinds(functions_);
    for (const Count& count : profile_.counts) {
      const Task& task = profile_.tasks[count.task];
      const SpikeSteps& steps = steps_[count.event];
      const std::optional<std::size_t> step = steps.index_of(count.time);
      if (!step || is_idle_time(profile_, count) || profile_.events[count.event].measure.is_level)
        continue;
      // On a whole machine these come and go with every script, and hold nobody up.
      const bool is_off_cpu = profile_.events[count.event].kind == EventKind::kOffCpu;
      if (profile_.system_wide && is_off_cpu && kinds.of(count) == WaitKind::kSleep) continue;
      const ImageId program = programs[task.application];
      const bool runnable = runnable_time(profile_, count) != 0;
      Track& track = tracks_[{count.event, runnable, program}];
      track.symptom = {.event = count.event, .runnable = runnable, .program = program};
      (is_parked(profile_, count) ? track.parked : track.counts).push_back({*step, &count});
      if (count.samples == 0) continue;
      Activity& activity = activities_[program];
      activity.time = activity.time.spanning(steps[*step].time);
      activity.parts[*step * kFewestSteps / steps.size()] = true;
    }
  }

  // The weight that stands for a nanosecond of work, so that all events have one measure of size.
  [[nodiscard]] double weight_of_a_nanosecond(EventId id) const {
    const Event& event = profile_.events[id];
    if (event.weighs_time()) return 1;
    const Tally total = scales_[id].total;
    const double time = event.kind == EventKind::kHardware && event.frequency_hz != 0
                            ? static_cast<double>(total.samples) * kSecond / event.frequency_hz
                            : static_cast<double>(step_) * static_cast<double>(steps_[id].size());
    return static_cast<double>(total.weight) / time;
  }

  [[nodiscard]] std::vector<double> series_of(EventId event,
                                              std::span<const PlacedCount> counts) const {
    std::vector<double> series(steps_[event].size());
    for (const auto& [step, count] : counts) series[step] += steps_[event].weight(*count, step);
    return series;
  }

  void examine(Track& track) {
    const EventId event = track.symptom.event;
    Tally total;
    for (const PlacedCount& placed : track.counts) total += Tally::of(*placed.count);
    if (steps_[event].size() < kFewestSteps || total.weight == 0) return;
    // A program that seldom works, such as `sleep` or a shell, does little but wait.
    const auto active_parts = std::ranges::count(activities_[track.symptom.program].parts, true);
    const bool seldom_works = 2 * static_cast<std::size_t>(active_parts) < kFewestSteps;
    if (waits(track.symptom) &&
        (seldom_works || profile_.images[track.symptom.program].in_kernel())) {
      return;
    }
    const Nanoseconds least =
        std::max(waits(track.symptom) ? kLeastWaiting : kLeastWork, step_ / 50);
    EpisodeRules rules{.least_excess = static_cast<double>(least) * weight_of_a_nanosecond(event)};
    if (profile_.events[event].measure.unit == Unit::kBytes) {
      rules.least_excess = std::max(rules.least_excess, kLeastBytes);
    }
    if (profile_.events[event].measure.sampled && total.samples != 0) {
      rules.sample_weight = static_cast<double>(total.weight) / static_cast<double>(total.samples);
    }
    const std::vector<double> whole = series_of(event, track.counts);
    examine_program(track, whole, rules);
    if (!track.symptom.runnable) examine_functions(track, whole, rules);
  }

  void examine_program(const Track& track, std::vector<double> series, EpisodeRules rules) {
    const SpikeSteps& steps = steps_[track.symptom.event];
    const double usual = usual_among(series, steps.without_losses());
    for (const Episode& episode : unusual_episodes(series, usual, rules)) {
      if (!is_start_or_end(steps.time_of(episode), profile_.range())) {
        add(track, SpikeKind::kBurst, episode, usual, /*of_function=*/false);
      }
    }
    if (waits(track.symptom)) return;
    for (std::size_t step = 0; step < series.size(); ++step) {
      if (steps[step].samples_lost) series[step] = usual;
    }
    rules.downward = true;
    // Before it starts and after it ends, a program has no dip.
    const TimeRange life = activities_[track.symptom.program].time;
    for (const Episode& episode : unusual_episodes(series, usual, rules)) {
      const TimeRange time = steps.time_of(episode);
      if (time.length() >= kShortestDip && time.begin > life.begin && time.end <= life.end &&
          !is_start_or_end(time, life)) {
        add(track, SpikeKind::kDip, episode, usual, /*of_function=*/false);
      }
    }
  }

  [[nodiscard]] std::vector<std::size_t> steps_with_stacks(const Track& track,
                                                           std::span<const double> whole) const {
    std::vector<PlacedCount> stackless;
    for (const PlacedCount& placed : track.counts) {
      if (placed.count->callers == stack_root(StackEnd::kStackLost)) stackless.push_back(placed);
    }
    const std::vector<double> without = series_of(track.symptom.event, stackless);
    std::vector<std::size_t> steps = steps_[track.symptom.event].without_losses();
    std::erase_if(steps, [&](std::size_t step) { return 4 * without[step] > whole[step]; });
    return steps;
  }

  void examine_functions(Track& track, std::span<const double> whole, const EpisodeRules& rules) {
    const SpikeSteps& steps = steps_[track.symptom.event];
    std::ranges::sort(track.counts, {}, &PlacedCount::step);
    std::map<FunctionId, std::vector<std::pair<std::size_t, double>>> by_function;
    for (const PlacedCount& placed : track.counts) {
      const double weight = steps.weight(*placed.count, placed.step);
      stacks_.walk(*placed.count, [&](FunctionId function, std::size_t) {
        auto& sums = by_function[function];
        if (sums.empty() || sums.back().first != placed.step) sums.emplace_back(placed.step, 0);
        sums.back().second += weight;
      });
    }
    const TimeRange life = activities_[track.symptom.program].time;
    const std::vector<std::size_t> with_stacks = steps_with_stacks(track, whole);
    for (const auto& [function, sums] : by_function) {
      double total = 0;
      for (const auto& sum : sums) total += sum.second;
      if (total < rules.least_excess) continue;
      std::vector<double> series(steps.size());
      for (const auto& [step, weight] : sums) series[step] = weight;
      const double usual = usual_among(series, with_stacks);
      for (const Episode& episode : unusual_episodes(series, usual, rules)) {
        const TimeRange time = steps.time_of(episode);
        // What a program does first has nothing to be compared with.
        if (time.begin <= life.begin + 2 * kTick || is_start_or_end(time, life)) continue;
        const bool is_minor = episode.excess < kLeastShareOfAFunction * sum_within(whole, episode);
        if (is_minor && !waits(track.symptom)) continue;
        const bool is_new = 20 * usual < episode.height();
        add(track, is_new ? SpikeKind::kNew : SpikeKind::kBurst, episode, usual,
            /*of_function=*/true);
      }
    }
  }

  static double sum_within(std::span<const double> series, const Episode& episode) {
    const std::span part = series.subspan(episode.begin, episode.length());
    return std::accumulate(part.begin(), part.end(), 0.0);
  }

  static bool is_start_or_end(TimeRange time, TimeRange life) {
    return time.length() < kLongestStartOrEnd &&
           (time.begin <= life.begin + 2 * kTick || time.end >= life.end - 2 * kTick);
  }

  // A parked thread that wakes once has a stack from then on, though it is as idle as before.
  [[nodiscard]] bool has_only_unparked(const Track& track, const Episode& episode) const {
    const std::vector<double> parked = series_of(track.symptom.event, track.parked);
    const bool may_be_idle =
        episode.end == parked.size() || episode.height() < 1.1 * static_cast<double>(step_);
    if (!may_be_idle || episode.begin < 2) return false;
    const double inside = sum_within(parked, episode) / static_cast<double>(episode.length());
    return 2 * (parked[episode.begin - 2] - inside) > episode.height();
  }

  void add(const Track& track, SpikeKind kind, const Episode& episode, double usual,
           bool of_function) {
    // Samples that a recorder under strain could not store in time pile up in one tick.
    if ((step_ == kTick && episode.length() == 1) || has_only_unparked(track, episode)) return;
    Spike spike{track.symptom};
    spike.kind = kind;
    spike.time = steps_[spike.event].time_of(episode).within(profile_.range());
    spike.usual_weight = usual * static_cast<double>(episode.length());
    spike.weight =
        std::max(spike.usual_weight + (kind == SpikeKind::kDip ? -1 : 1) * episode.excess, 0.0);
    spike.samples_lost = lost_samples_within(profile_, spike.time);
    const double size = episode.excess / weight_of_a_nanosecond(spike.event);
    anomalies_.push_back({std::move(spike), &track, episode, size, of_function});
  }

  static bool is_effect(const Symptom& symptom) {
    return symptom.kind == SpikeKind::kDip || symptom.runnable;
  }

  // Work makes others wait, and waiting makes work dip, so the earlier of these leads an incident
  // unless it is far the smaller.
  [[nodiscard]] double claim_to_lead(const Anomaly& anomaly) const {
    const double factor = is_effect(anomaly.spike) ? 0.02 : waits(anomaly.spike) ? 0.2 : 1;
    // A new function marks the time best. An old one only repeats what its program's total says.
    const double clarity = anomaly.spike.kind == SpikeKind::kNew ? 1.6
                           : anomaly.of_function                 ? 0.75
                                                                 : 1;
    return anomaly.size * factor * clarity;
  }

  [[nodiscard]] bool belongs_to(const Anomaly& anomaly, const Anomaly& row) const {
    const TimeRange time = anomaly.spike.time;
    const TimeRange near{row.spike.time.begin - 2 * step_, row.spike.time.end + 2 * step_};
    if (!time.overlaps(near)) return false;
    if (anomaly.spike.program == row.spike.program) return true;
    if (2 * time.within(near).length() < time.length()) return false;
    // Those who wait together may each hold the clue.
    if (waits(row.spike) && waits(anomaly.spike) && !anomaly.spike.runnable) return false;
    return 3 * claim_to_lead(anomaly) < claim_to_lead(row) || is_effect(anomaly.spike);
  }

  std::vector<Anomaly> merge_anomalies() {
    std::ranges::stable_sort(anomalies_, std::greater(),
                             [&](const Anomaly& one) { return claim_to_lead(one); });
    std::vector<Anomaly> rows;
    for (const Anomaly& anomaly : anomalies_) {
      const auto row =
          std::ranges::find_if(rows, [&](auto& one) { return belongs_to(anomaly, one); });
      if (row == rows.end()) {
        rows.push_back(anomaly);
        continue;
      }
      if (anomaly.track == row->track && !anomaly.of_function && !is_effect(anomaly.spike)) {
        row->spike.kind = anomaly.spike.kind;  // The total rose too.
      }
      const auto says_the_same = [&](const Symptom& known) {
        const Symptom& other = anomaly.spike;
        return std::tie(known.event, known.runnable, known.program) ==
                   std::tie(other.event, other.runnable, other.program) &&
               (known.kind == SpikeKind::kDip) == (other.kind == SpikeKind::kDip);
      };
      if (!says_the_same(row->spike) && std::ranges::none_of(row->spike.also, says_the_same)) {
        row->spike.also.push_back(static_cast<const Symptom&>(anomaly.spike));
      }
    }
    return rows;
  }

  [[nodiscard]] FunctionId blame(const Anomaly& row) const {
    const Episode& episode = row.episode;
    // The usual time is what lies in none of this program's episodes. Each began and ended
    // somewhere in the steps beside it, which would make a new function look familiar.
    std::vector<bool> is_usual(steps_[row.spike.event].size(), true);
    for (const Anomaly& other : anomalies_) {
      if (other.track != row.track) continue;
      const std::size_t end = std::min(other.episode.end + 1, is_usual.size());
      for (std::size_t step = std::max<std::size_t>(other.episode.begin, 1) - 1; step < end; ++step)
        is_usual[step] = false;
    }
    const auto usual_steps = std::max<std::ptrdiff_t>(std::ranges::count(is_usual, true), 1);
    const double factor = static_cast<double>(episode.length()) / static_cast<double>(usual_steps);
    const bool dips = row.spike.kind == SpikeKind::kDip;
    Blame blame(functions_, row.spike.program);
    for (const auto& [step, count] : row.track->counts) {
      if (is_usual[step]) {
        dips ? blame.add_after(*count, factor) : blame.add_before(*count, factor);
      } else if (step >= episode.begin && step < episode.end) {
        dips ? blame.add_before(*count, 1) : blame.add_after(*count, 1);
      }
    }
    return blame.culprit();
  }

  const Functions& functions_;
  const Profile& profile_;
  const Nanoseconds step_;
  const std::vector<Scale> scales_ = scales_of(profile_);
  StackFunctions stacks_;
  std::vector<SpikeSteps> steps_;  // By event.
  std::map<std::tuple<EventId, bool, ImageId>, Track> tracks_;
  std::map<ImageId, Activity> activities_;
  std::vector<Anomaly> anomalies_;
};

}  // namespace

std::string_view spike_kind_name(SpikeKind kind) {
  return kind == SpikeKind::kBurst ? "burst" : kind == SpikeKind::kDip ? "dip" : "new";
}

std::string describe_symptom(const Profile& profile, const Symptom& symptom, bool full_path) {
  const Event& event = profile.events[symptom.event];
  const Image& program = profile.images[symptom.program];
  std::string_view what = event.name;
  if (event.measures_cpu_time()) what = "CPU time";
  if (event.kind == EventKind::kOffCpu) what = symptom.runnable ? "waiting for a CPU" : "waiting";
  const char* how = symptom.kind == SpikeKind::kBurst ? "a burst of"
                    : symptom.kind == SpikeKind::kDip ? "a dip in"
                                                      : "a new stack of";
  return fmt::format("{} {} by {}", how, what, full_path ? program.path : program_name(program));
}

Nanoseconds spike_step(TimeRange range) {
  constexpr std::int64_t kMostSpikeSteps = 4000;
  for (const Nanoseconds step : {kTick, kSecond, 10 * kSecond, kMinute, 10 * kMinute}) {
    if (range.length() / step <= kMostSpikeSteps) return step;
  }
  return kHour;
}

Spikes find_spikes(const Functions& functions, Nanoseconds step) {
  return SpikeFinder(functions, shown_step(functions.profile(), step)).find();
}

}  // namespace oprof
