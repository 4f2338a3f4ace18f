// Load over time, with the program that caused most of it.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "libop/base/text.h"
#include "report/analysis/transform.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::int64_t kMostSteps = 60;
constexpr int kBarWidth = 20;
constexpr auto kRoundSteps = std::to_array<Nanoseconds>(
    {kTick, 2 * kTick, 5 * kTick, kSecond, 2 * kSecond, 5 * kSecond, 10 * kSecond, 30 * kSecond,
     kMinute, 2 * kMinute, 5 * kMinute, 10 * kMinute, 30 * kMinute, kHour, 2 * kHour, 6 * kHour,
     12 * kHour, kDay});

struct TimelineStep {
  TimeRange time;
  Nanoseconds recorded = 0;
  Tally tally;
  std::map<std::uint32_t, Tally> parts;  // By program, or by group.
};

class Timeline {
 public:
  Timeline(const Report& report, std::size_t column, Nanoseconds step)
      : report_(report), column_(column), step_(step) {
    const Profile& profile = report.profile;
    for (const TimeRange& range : profile.coverage) {
      for (WallTime at = round_down(range.begin, step); at < range.end; at += step) {
        TimelineStep& entry = step_at(at);
        entry.recorded += entry.time.within(range).length();
      }
    }
    const std::vector<ImageId> first = first_versions(profile);
    for (const Count& count : profile.counts) {
      const Task& task = profile.tasks[count.task];
      if (report.columns.of(count) != column || is_idle(task)) continue;
      TimelineStep& entry = step_at(round_down(count.time, step));
      entry.tally += Tally::of(count);
      if (is_parked(profile, count)) continue;  // They would be the top of every step.
      entry.parts[report.groups.active() ? report.groups.of(count) : first[task.application]] +=
          Tally::of(count);
    }
  }

  void write_text(ReportOutput& out) const {
    const CountGroups& groups = report_.groups;
    const std::string top = fmt::format("top {}", groups.active() ? groups.title() : "program");
    if (report_.options.header) {
      out.line(fmt::format("Timeline of {}, in steps of {}{}",
                           printable(report_.event(column_).name), format_duration(step_),
                           load_meaning()));
      out.line(text_row("time", report_.count_title(column_), "load", "", top));
    }
    const double full = full_bar();
    WallTime next = steps_.empty() ? 0 : steps_.begin()->first;
    for (const auto& [begin, step] : steps_) {
      if (begin > next) {
        out.line(fmt::format("{}  (not recorded for {})", format_time(next),
                             format_duration(begin - next)));
      }
      next = step.time.end;
      const std::optional<double> busy = load(step);
      const int filled =
          full > 0 ? std::min<int>(kBarWidth, std::lround(kBarWidth * height(step) / full)) : 0;
      const auto* part = top_part(step);
      out.line(text_row(
          format_time(begin), std::to_string(report_.scale(column_).value(step.tally)),
          busy ? fmt::format("{:.2f}", *busy) : "-",
          std::string(filled, '#') + std::string(kBarWidth - filled, '.'),
          part == nullptr
              ? ""
              : fmt::format("{:3.0f}% {}", percent_of(part->second, step.tally),
                            printable(part_name(part->first, report_.options.long_filenames)))));
    }
  }

  void write_records(RecordWriter& writer) const {
    using Value = ReportRecord::Value;
    for (const auto& [begin, step] : steps_) {
      const std::optional<double> busy = load(step);
      const auto* part = top_part(step);
      writer.write(ReportRecord()
                       .time("begin", begin)
                       .time("end", step.time.end)
                       .add("recorded_ns", std::int64_t{step.recorded})
                       .cell(report_, column_, step.tally)
                       .add("load", busy ? Value(*busy) : Value())
                       .add("top", part != nullptr ? Value(part_name(part->first, true)) : Value())
                       .share("top", part != nullptr ? part->second : Tally{}, step.tally));
    }
  }

 private:
  TimelineStep& step_at(WallTime begin) {
    return steps_.try_emplace(begin, TimelineStep{{begin, begin + step_}}).first->second;
  }

  [[nodiscard]] bool is_idle(const Task& task) const {
    return report_.profile.images[task.application].in_kernel() &&
           report_.profile.strings[task.comm].starts_with("swapper");
  }

  // A counter that is sampled at a rate keeps that rate while a CPU runs, so it tells time too.
  [[nodiscard]] bool tells_time() const {
    const Event& event = report_.event(column_);
    return event.weighs_time() || (event.kind == EventKind::kHardware && event.frequency_hz != 0);
  }

  [[nodiscard]] const char* load_meaning() const {
    if (!tells_time()) return "";
    return report_.scale(column_).waiting ? "; load is the mean number of threads waiting"
                                          : "; load is the mean number of busy CPUs";
  }

  [[nodiscard]] std::optional<double> load(const TimelineStep& step) const {
    if (!tells_time() || step.recorded == 0) return std::nullopt;
    const Event& event = report_.event(column_);
    const double time = event.weighs_time() ? static_cast<double>(step.tally.weight)
                                            : static_cast<double>(step.tally.samples) * kSecond /
                                                  event.frequency_hz;
    return time / static_cast<double>(step.recorded);
  }

  [[nodiscard]] double height(const TimelineStep& step) const {
    return tells_time() ? load(step).value_or(0) : static_cast<double>(step.tally.weight);
  }

  // All CPUs busy, so that idle ones show; for other events, the peak.
  [[nodiscard]] double full_bar() const {
    std::map<std::string, std::uint32_t> cpus;  // A host has an entry for each boot.
    for (const Host& host : report_.profile.hosts) cpus[host.name] = host.cpu_count;
    double full = 0;
    for (const auto& [name, count] : cpus) full += count;
    if (tells_time() && !report_.scale(column_).waiting && full > 0) return full;
    full = 0;
    for (const auto& [begin, step] : steps_) full = std::max(full, height(step));
    return full;
  }

  static const std::pair<const std::uint32_t, Tally>* top_part(const TimelineStep& step) {
    const auto top = std::ranges::max_element(step.parts, {},
                                              [](const auto& part) { return part.second.weight; });
    return top == step.parts.end() ? nullptr : &*top;
  }

  [[nodiscard]] std::string part_name(std::uint32_t part, bool full_path) const {
    if (report_.groups.active()) return report_.groups.name(part);
    return std::string(image_name(report_.profile.images[part], full_path));
  }

  [[nodiscard]] std::string text_row(const std::string& time, const std::string& count,
                                     const std::string& busy, const std::string& bar,
                                     const std::string& top) const {
    return fmt::format("{:<21} {:>{}} {:>7}  {:<{}}  {}", time, count, report_.count_width(column_),
                       busy, bar, kBarWidth, top);
  }

  const Report& report_;
  std::size_t column_;
  Nanoseconds step_;
  std::map<WallTime, TimelineStep> steps_;
};

}  // namespace

Nanoseconds timeline_step(const ReportOptions& options, TimeRange range) {
  if (options.step != 0) return options.step;
  for (const Nanoseconds step : kRoundSteps) {
    if (range.length() / step < kMostSteps) return step;
  }
  return kRoundSteps.back();
}

void write_timeline(const Report& report, Nanoseconds loaded_step, ReportOutput& out) {
  // A step shorter than the stored one would show all of that one's samples as a spike.
  const Nanoseconds stored = report.profile.coarsest_step;
  const Nanoseconds step = (stored + loaded_step - 1) / loaded_step * loaded_step;
  if (report.options.writes_records()) {
    RecordWriter writer(report, out, "timeline");
    for (std::size_t column = 0; column < report.columns.size(); ++column) {
      Timeline(report, column, step).write_records(writer);
    }
    return writer.finish();
  }
  report.write_header(out);
  for (std::size_t column = 0; column < report.columns.size(); ++column) {
    if (column != 0) out.line("");
    Timeline(report, column, step).write_text(out);
  }
}

}  // namespace oprof
