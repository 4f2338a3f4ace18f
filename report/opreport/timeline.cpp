// Load over time, with the program that caused most of it.
#include "report/analysis/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "libop/base/text.h"
#include "report/analysis/local_steps.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::int64_t kMostSteps = 60;
constexpr int kLoadBarWidth = 20;
constexpr std::size_t kTunablesInAStep = 10;

class Timeline {
 public:
  Timeline(const Report& report, std::size_t column, Nanoseconds step)
      : report_(report),
        column_(column),
        event_(report.event(column)),
        step_(step),
        groups_(report.groups.active() ? report.groups
                                       : CountGroups(report.profile, GroupBy::kProgram)),
        steps_(timeline_of(report.profile, report.columns[column].event, groups_, step)),
        clocks_changed_(std::ranges::any_of(steps_,
                                            [&](const LoadStep& one) {
                                              return zone_offset(one.time.begin) !=
                                                     zone_offset(steps_.front().time.begin);
                                            })),
        timed_(!loads_cpus(event_) || !report.profile.timed_coverage.empty()),
        // Beside an event that is sampled at a count, such as a probe, the bar shows that event.
        bar_is_load_(timed_ && (event_.weighs_time() ||
                                (event_.measure.sampled && event_.frequency_hz != 0))) {
    std::erase_if(steps_, [](const auto& one) { return one.recorded == 0 && one.tally.empty(); });
    // A level's steps are no parts of its total.
    for (const TimelineStep& one : steps_) {
      if (event_.measure.is_level && one.tally.weight > whole_.weight) whole_ = one.tally;
    }
    report.options.keep_top(steps_, [](const TimelineStep& one) { return one.tally.weight; });
    std::ranges::sort(steps_, {}, [](const TimelineStep& one) { return one.time.begin; });
  }

  void write_text(ReportOutput& out) const {
    const std::string top = fmt::format("top {}", groups_.title());
    if (report_.options.header) {
      out.line(fmt::format("Timeline of {}, {} steps of {}{}", printable(event_.name),
                           event_.measure.is_level ? "at the end of" : "in", format_duration(step_),
                           load_meaning()));
      out.line(text_row("time", report_.scale(column_).unit, "load", "", top));
    }
    const double full = full_bar();
    WallTime next = steps_.empty() ? 0 : steps_.front().time.begin;
    for (const TimelineStep& step : steps_) {
      if (step.time.begin > next && !report_.options.top)
        out.line(gap_row({next, step.time.begin}));
      next = step.time.end;
      std::string rest;
      if (step.top) {
        rest = fmt::format("{:3.0f}% {} ", percent_of(step.top_tally, step.tally),
                           printable(part_name(*step.top, report_.options.long_filenames)));
      }
      const std::optional<double> load = step.load();
      out.line(text_row(time_text(step.time.begin),
                        std::to_string(report_.scale(column_).value(step.tally)),
                        load ? fmt::format("{}{:.2f}", step.samples_lost ? "~" : "", *load) : "-",
                        bar(step, full), step.samples_lost ? rest + "(samples lost)" : rest));
      write_tunables(step, out);
    }
  }

  void write_records(RecordWriter& writer) const {
    using Value = ReportRecord::Value;
    for (const TimelineStep& step : steps_) {
      writer.write(ReportRecord()
                       .time("begin", step.time.begin)
                       .time("end", step.time.end)
                       .add("recorded_ns", std::int64_t{step.recorded})
                       .cell(event_, step.tally, whole_)
                       .maybe("load", step.load())
                       .add("top", step.top ? Value(part_name(*step.top, true)) : Value())
                       .share("top", step.top_tally, step.tally)
                       .add("samples_lost", step.samples_lost)
                       .text("tunables", join(step.tunables, "; ")));
    }
  }

 private:
  void write_tunables(const TimelineStep& step, ReportOutput& out) const {
    const std::size_t shown = std::min(step.tunables.size(), kTunablesInAStep);
    for (std::size_t at = 0; at < shown; ++at) {
      out.line(fmt::format("{}  ({})", time_text(step.time.begin), step.tunables[at]));
    }
    if (shown == step.tunables.size()) return;
    out.line(fmt::format("{}  ({} more changes, which --tunables shows)",
                         time_text(step.time.begin), step.tunables.size() - shown));
  }

  [[nodiscard]] const char* load_meaning() const {
    if (!timed_) return "; load is unknown, as no timer measured these samples";
    return loads_cpus(event_) ? "; load is the mean number of busy CPUs"
                              : "; load is the mean number of threads waiting";
  }

  // Where the clocks changed, only the offset tells an hour from its repetition.
  [[nodiscard]] std::string time_text(WallTime time) const {
    if (!clocks_changed_) return format_time(time);
    const Nanoseconds minutes = zone_offset(time) / kMinute;
    return fmt::format("{}{}{:02}:{:02}", format_time(time), minutes < 0 ? '-' : '+',
                       std::abs(minutes) / 60, std::abs(minutes) % 60);
  }

  [[nodiscard]] std::string gap_row(TimeRange gap) const {
    const bool damaged = std::ranges::any_of(
        report_.profile.damage, [&](const Damage& file) { return file.range.overlaps(gap); });
    return fmt::format("{}  ({} for {})", time_text(gap.begin),
                       damaged ? "damaged or not recorded" : "not recorded",
                       format_duration(gap.length()));
  }

  [[nodiscard]] double height(const TimelineStep& step) const {
    return bar_is_load_ ? step.load().value_or(0) : static_cast<double>(step.tally.weight);
  }

  // All CPUs busy, so that idle ones show; for other events, the peak.
  [[nodiscard]] double full_bar() const {
    const std::uint32_t cpus = cpu_count(report_.profile);
    if (bar_is_load_ && loads_cpus(event_) && cpus != 0) return cpus;
    double peak = 0;
    for (const TimelineStep& step : steps_) peak = std::max(peak, height(step));
    return peak;
  }

  [[nodiscard]] std::string bar(const TimelineStep& step, double full) const {
    const int filled =
        full > 0 ? std::min<int>(kLoadBarWidth, std::lround(kLoadBarWidth * height(step) / full))
                 : 0;
    const bool rest_unknown = step.samples_lost || (bar_is_load_ && !step.load());
    return std::string(filled, '#').append(kLoadBarWidth - filled, rest_unknown ? '?' : '.');
  }

  [[nodiscard]] std::string part_name(GroupId group, bool full_path) const {
    if (groups_.by() != GroupBy::kProgram) return groups_.name(group);
    return std::string(
        image_name(report_.profile.images[groups_.task(group).application], full_path));
  }

  [[nodiscard]] std::string text_row(const std::string& time, std::string_view count,
                                     const std::string& busy, const std::string& bar,
                                     const std::string& top) const {
    return fmt::format("{:<{}} {:>{}} {:>7}  {:<{}}  {}", time, clocks_changed_ ? 27 : 21, count,
                       report_.count_width(column_), busy, bar, kLoadBarWidth, top);
  }

  const Report& report_;
  std::size_t column_;
  const Event& event_;
  Nanoseconds step_;
  CountGroups groups_;
  std::vector<TimelineStep> steps_;
  bool clocks_changed_;
  bool timed_;
  bool bar_is_load_;
  Tally whole_ = event_.measure.is_level ? Tally{} : report_.columns[column_].total;
};

void add_timeline_detail(Detail& detail, const ReportOptions& options, TimeRange stored) {
  detail = with_load(detail, options.step != 0 ? options.step : round_step(stored, kMostSteps));
  detail.tunables = true;
}

void write_timeline(const Report& report, ReportOutput& out) {
  const Nanoseconds step = shown_step(report.profile, report.detail.time_step);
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

}  // namespace

const View kTimelineView = {.name = "timeline",
                            .help = "load over time, with the top program of each step",
                            .write = write_timeline,
                            .add_detail = add_timeline_detail,
                            .takes_groups = true,
                            .takes_step = true};

}  // namespace oprof
