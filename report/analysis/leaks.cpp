#include "report/analysis/leaks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "libop/model/process_starts.h"
#include "libop/present/heap.h"
#include "report/analysis/levels.h"

namespace oprof {
namespace {

constexpr std::size_t kQuarters = 4;
constexpr double kFewestLeakSamples = 4;

double largest_fall(std::span<const std::uint64_t> levels) {
  std::uint64_t highest = 0;
  std::uint64_t fall = 0;
  for (const std::uint64_t level : levels) {
    highest = std::max(highest, level);
    fall = std::max(fall, highest - level);
  }
  return static_cast<double>(fall);
}

struct HeldByProcess {
  std::size_t first = SIZE_MAX;  // Its steps.
  std::size_t end = 0;
  std::map<std::pair<ImageId, std::string>, std::vector<LevelSpan>> by_caller;
};

void add_holding(HeapHolder& holder, std::span<const LevelSpan> spans) {
  for (const LevelSpan& span : spans) {
    if (span.is_last) holder.blocks += span.count->samples;
    if (holder.example == nullptr || span.count->weight > holder.example->weight) {
      holder.example = span.count;
    }
  }
}

}  // namespace

std::string_view trend_name(HeapTrend trend) {
  constexpr std::array kNames = {"leak", "unsure", "growing", "unfreed", "cache", "steady"};
  return kNames.at(static_cast<std::size_t>(trend));
}

// It goes by the lowest level of each quarter of the time, since what comes and goes never raises
// that. A leak raises it again and again, and a cache by less and less.
HeapCourse judge_heap(std::span<const std::uint64_t> levels, std::uint64_t sample_bytes) {
  if (levels.size() <= kQuarters) return {HeapTrend::kUnfreed};
  std::array<double, kQuarters + 1> floors{};
  const auto edge = [&](std::size_t quarter) {
    return (quarter * (levels.size() - 1) + kQuarters / 2) / kQuarters;
  };
  for (std::size_t at = 0; at < kQuarters; ++at) {
    floors[at] =
        static_cast<double>(std::ranges::min(levels.subspan(edge(at), edge(at + 1) - edge(at))));
  }
  floors.back() = static_cast<double>(levels.back());
  const double second = floors[2] - floors[1];
  const double third = floors[3] - floors[2];
  const double fourth = floors[4] - floors[3];
  const auto sample = static_cast<double>(sample_bytes);
  const double swing = largest_fall(levels.subspan(edge(2)));

  const double late = third + fourth;
  if (fourth <= 0 || late <= swing) {
    // What is freed as its process ends is no swing.
    const double rise = std::max(floors[2], floors[3]) - floors[0];
    const bool grew = rise > largest_fall(levels.first(edge(3) + 1));
    const bool only_freed = levels.back() == 0 && third > 0.4 * second;
    return {grew && !only_freed ? HeapTrend::kCache : HeapTrend::kSteady};
  }
  const auto growth = static_cast<std::uint64_t>(late);
  const auto is_below = [&](double rise, double share, double before) {
    return rise + std::sqrt(sample * std::max(before, 0.0)) < share * before;
  };
  if (is_below(fourth, 0.4, third) ||
      (is_below(fourth, 0.6, third) && is_below(third, 0.6, second))) {
    return {HeapTrend::kCache, growth};
  }
  const bool is_steady = third > 0 && late >= kFewestLeakSamples * sample;
  return {is_steady ? HeapTrend::kLeak : HeapTrend::kGrowing, growth};
}

std::vector<HeapHolder> find_leaks(const Profile& profile, EventId live, Places& places,
                                   Nanoseconds step) {
  const std::vector<TimeRange> steps = steps_of(profile, step);
  const std::vector<ImageId> programs = first_versions(profile);
  std::map<std::tuple<HostId, std::uint32_t, WallTime>, HeldByProcess> processes;
  for (const LevelSpan& span : level_spans(profile, live, steps)) {
    const Task& task = profile.tasks[span.count->task];
    HeldByProcess& held = processes[{task.host, task.pid, task.process_start}];
    held.first = std::min(held.first, span.first);
    held.end = std::max(held.end, span.end);
    held.by_caller[{programs[task.application], places.brief(*span.count)}].push_back(span);
  }

  std::map<std::tuple<HeapTrend, ImageId, std::string>, HeapHolder> holders;
  SameProcesses same;
  std::set<std::pair<const HeapHolder*, ProcessKey>> counted;
  for (const auto& [process, held] : processes) {
    const std::size_t length = held.end - held.first;
    const double seconds = static_cast<double>(length - 1) * static_cast<double>(step) / kSecond;
    for (const auto& [caller, spans] : held.by_caller) {
      std::vector<std::uint64_t> levels = level_by_step(spans, held.end);
      levels.erase(levels.begin(), levels.end() - static_cast<std::ptrdiff_t>(length));
      // A process whose last reading is empty has freed all, whatever it held before.
      if (std::ranges::none_of(spans, &LevelSpan::is_last)) levels.back() = 0;
      HeapCourse course = judge_heap(levels, heap_sample_bytes(profile.events[live]));
      if (levels.back() == 0 && course.trend != HeapTrend::kCache) continue;
      const bool unsure = std::ranges::any_of(
          spans, [&](const LevelSpan& it) { return it.is_last && is_unsure(profile, *it.count); });
      if (unsure && course.trend < HeapTrend::kCache) course.trend = HeapTrend::kUnsure;

      HeapHolder& holder = holders[{course.trend, caller.first, caller.second}];
      holder.trend = course.trend;
      std::tie(holder.program, holder.callers) = caller;
      // One that outlived its recorder is here once for each.
      if (counted.emplace(&holder, same.first_key(process)).second)
        holder.pids.push_back(std::get<1>(process));
      holder.first += levels.front();
      holder.live += levels.back();
      holder.unsure |= unsure;
      if (seconds > 0)
        holder.bytes_a_second += 2 * static_cast<double>(course.late_growth) / seconds;
      add_holding(holder, spans);
    }
  }
  std::vector<HeapHolder> ranked;
  ranked.reserve(holders.size());
  for (auto& [key, holder] : holders) ranked.push_back(std::move(holder));
  std::ranges::stable_sort(ranked, {}, [](const HeapHolder& it) {
    const double rate = it.trend < HeapTrend::kCache ? it.bytes_a_second : 0;
    return std::tuple(it.trend, -rate, -static_cast<double>(it.live));
  });
  return ranked;
}

}  // namespace oprof
