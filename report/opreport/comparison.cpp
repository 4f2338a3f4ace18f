#include "report/opreport/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "libop/present/phrases.h"
#include "report/opreport/tunables.h"

namespace oprof {
namespace {

// What was measured exactly has no noise, and would else all be listed.
constexpr double kTriflePercent = 1;
constexpr double kTrifleOfTotal = 0.001;

constexpr std::string_view kChangeLayout = "{:>11} {:>11} {:>11} {:>9}{:1} ";

std::string amount_text(const ProfileComparison& event, double weight) {
  const Unit unit = event.event().measure.unit;
  if (weight == 0) return "0";
  if (unit == Unit::kEvents && weight < 1000) return fmt::format("{:.4g}", weight);
  return format_weight(std::llround(weight), unit);
}

std::string change_percent_text(const Change& change) {
  const std::optional<double> percent = change.percent();
  return percent ? fmt::format("{:+.1f}%", *percent) : change.after > 0 ? "new" : "-";
}

const char* per_second(const ProfileComparison& event) {
  return event.by_rate && !event.event().measure.is_level ? "/s" : "";
}

// Of one run, from its start to its end. Nothing unless all were seen to end.
std::optional<Nanoseconds> mean_elapsed(const Profile& profile) {
  Nanoseconds sum = 0;
  for (const Process& run : profile.runs) {
    if (run.end == 0) return std::nullopt;
    sum += run.end - run.start;
  }
  if (profile.runs.empty()) return std::nullopt;
  return sum / static_cast<Nanoseconds>(profile.runs.size());
}

}  // namespace

ComparedReports::ComparedReports(const Report& baseline, const Report& changed,
                                 std::vector<ProfileComparison> compared)
    : before(baseline),
      after(changed),
      options(changed.options),
      functions(baseline, changed),
      events(std::move(compared)) {}

SymbolRow ComparedReports::row(std::uint32_t frame) const {
  return SymbolRow::of(functions[frame].side == kBefore ? before : after, functions[frame].key,
                       frame);
}

void ComparedReports::write_sides(ReportOutput& out) const {
  out.line(cpu_line(after.profile));
  for (const ProfileComparison& event : events)
    out.line(counted_line(event.event(), after.scales[event.after.event]));
  // Only the table of shares has counts whose scale needs a note.
  const auto remarks = [&](const Report& side) {
    return remark_lines(side.profile, options.shares ? side.scales : std::vector<Scale>());
  };
  for (const std::string& line : remarks(after)) out.line(line);
  for (const std::string& line : remarks(before)) {
    out.line("In the baseline, " + to_lower(line.substr(0, 1)) + line.substr(1));
  }
  note_tunable_differences(before.profile, after.profile, out);
}

void ComparedReports::write_header(ReportOutput& out) const {
  if (!options.header) return;
  write_sides(out);
  out.line(events[0].describe());
  if (const std::size_t runs = events[0].before.runs + events[0].after.runs;
      runs == 3 || runs == 4) {
    out.line(
        "Note: so few runs leave their spread uncertain, and the noise wide; five a side do "
        "better");
  }
  const std::optional<Nanoseconds> old_time = mean_elapsed(before.profile);
  const std::optional<Nanoseconds> new_time = mean_elapsed(after.profile);
  if (!events[0].by_rate && old_time && new_time) {
    out.line(fmt::format("Elapsed: {} before, {} after", format_duration(*old_time),
                         format_duration(*new_time)));
  }
  for (const ProfileComparison& event : events) {
    const auto is_lossy = [&](const Report& side) {
      return lost_percent(side.profile, &event.event()) > kMostLostPercent;
    };
    const bool unsure = is_lossy(before) || is_lossy(after);
    Change total = event.total();
    if (unsure) total.noise = 0;
    out.line(fmt::format("Total of {}: {}{}", printable(event.event().name),
                         describe_change(event, total),
                         unsure ? ", but too many samples were lost to trust it" : ""));
  }
}

void ComparedReports::write_text(const std::string& names, ReportOutput& out,
                                 const std::function<void(const ProfileComparison&)>& write) const {
  write_header(out);
  for (const ProfileComparison& event : events) {
    if (&event != events.data()) out.line("");
    if (options.header && events.size() > 1)
      out.line("Changes in " + printable(event.event().name));
    if (options.header) out.line(change_titles(event) + names);
    write(event);
  }
}

RecordWriter ComparedReports::record_writer(std::string_view view, ReportOutput& out) const {
  return {options, out, view, [&](JsonWriter& json) {
            describe_profile(after, json);
            describe_profile(before, json.key("baseline").begin_object());
            json.end_object().field("basis", *per_second(events[0]) != 0 ? "rates" : "totals");
            describe_tunable_differences(before.profile, after.profile, json);
            json.key("totals").begin_array();
            for (const ProfileComparison& event : events) {
              ReportRecord record;
              write_json_object(
                  json, add_change(add_tallies(record, event, event.total()), event.total()));
            }
            json.end_array();
          }};
}

bool ComparedReports::shows(const ProfileComparison& event, const Change& change) const {
  if (change.empty()) return false;
  const double percent = std::abs(change.percent().value_or(HUGE_VAL));
  if (options.writes_records() || options.threshold == 0)
    return percent >= options.threshold.value_or(0);
  const double total = std::max(event.total().before, event.total().after);
  return !change.is_noise() && percent >= options.threshold.value_or(kTriflePercent) &&
         change.size() >= kTrifleOfTotal * total;
}

std::string change_titles(const ProfileComparison& event) {
  const std::string suffix = per_second(event);
  return fmt::format(kChangeLayout, "before" + suffix, "after" + suffix, "change" + suffix,
                     "change %", "");
}

std::string change_fields(const ProfileComparison& event, const Change& change) {
  const char* sign = change.difference() > 0 ? "+" : change.difference() < 0 ? "-" : "";
  return fmt::format(kChangeLayout, amount_text(event, change.before),
                     amount_text(event, change.after), sign + amount_text(event, change.size()),
                     change_percent_text(change), change.is_noise() && !change.empty() ? "~" : "");
}

double lost_percent(const Profile& profile, const Event* event) {
  std::uint64_t lost = 0;
  for (const LossyRange& lossy : profile.lossy_ranges) {
    lost += event == nullptr || event->kind == EventKind::kProbe ? lossy.lost
            : is_sampled_by_kernel(event->kind)                  ? lossy.lost_on_cpus()
                                                                 : lossy.of_other_events;
  }
  return percent_of({.weight = lost}, {.weight = lost + profile.recorded_samples});
}

std::string describe_change(const ProfileComparison& event, const Change& change) {
  std::string text =
      fmt::format("{0}{1} before, {2}{1} after: {3}", amount_text(event, change.before),
                  per_second(event), amount_text(event, change.after), change_percent_text(change));
  if (change.noise == 0 || change.before == 0) return text;
  return text + fmt::format(", {} the noise of {:.1f}%", change.is_noise() ? "within" : "beyond",
                            100 * change.noise / change.before);
}

void write_rest(const ProfileComparison& event, const Change& rest, std::size_t rows,
                ReportOutput& out) {
  if (rows != 0) out.write(change_fields(event, rest));
  write_hidden(rows, out);
}

void write_hidden(std::size_t rows, ReportOutput& out) {
  if (rows != 0)
    out.line(fmt::format("({} folded away; -t 0 shows small changes, and noise with ~)",
                         counted(rows, "row", "rows")));
}

ReportRecord& add_tallies(ReportRecord& record, const ProfileComparison& event,
                          const Change& change) {
  const auto [old_total, new_total] = event.total().tallies;
  return record.cell(event.event(), change.tallies[kAfter], new_total)
      .share("baseline", change.tallies[kBefore], old_total);
}

ReportRecord& add_totals(ReportRecord& record, const ProfileComparison& event,
                         const Change& change) {
  const auto [old_total, new_total] = event.total().tallies;
  return record.share("total", change.tallies[kAfter], new_total)
      .share("baseline_total", change.tallies[kBefore], old_total);
}

ReportRecord& add_change(ReportRecord& record, const Change& change) {
  const auto rounded = [](double weight) { return std::round(weight * 1000) / 1000; };
  return record.add("before", rounded(change.before))
      .add("after", rounded(change.after))
      .add("change", rounded(change.difference()))
      .add("noise", rounded(change.noise))
      .percent("change_percent", change.percent())
      .add("change_is_noise", change.is_noise());
}

}  // namespace oprof
