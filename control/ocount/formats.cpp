#include "control/ocount/formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/csv.h"
#include "libop/base/files.h"
#include "libop/base/json_writer.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kColumnWidth = 25;
constexpr int kCountSchemaVersion = 1;

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string tenths_of_seconds(Nanoseconds time) {
  return fmt::format("{}.{}", time / kSecond, time % kSecond / (kSecond / 10));
}

std::string_view state_text(CountState state) {
  if (state == CountState::kCounted) return "counted";
  return state == CountState::kNotCounted ? "not counted" : "not supported";
}

std::string target_text(const CountRequest& request) {
  switch (request.scope) {
    case CountScope::kSystem:
      return "the whole system";
    case CountScope::kCpus:
      return "the specified CPU(s)";
    case CountScope::kProcesses:
      return "the specified process(es)";
    case CountScope::kThreads:
      return "the specified thread(s)";
    case CountScope::kCommand:
      break;
  }
  return absolute_path(find_program(request.command[0]).value_or(request.command[0]));
}

std::string id_text(int id) { return id == kAllIds ? "-" : std::to_string(id); }

std::string table_heading(const CountRequest& request, const CountTotal& tally, WallTime now) {
  std::string out = "\n";
  if (request.interval > 0) {
    out += fmt::format("Current time (seconds since epoch): {}\n", tenths_of_seconds(now));
  } else if (tally.elapsed < kSecond) {
    out += fmt::format("Events were actively counted for {} nanoseconds.\n", tally.elapsed);
  } else {
    out += fmt::format("Events were actively counted for {} seconds.\n",
                       tenths_of_seconds(tally.elapsed));
  }
  if (tally.elapsed_error_percent) {
    out += fmt::format("That time (±{:.2f}%) and each count are the mean of {} runs.\n",
                       *tally.elapsed_error_percent, tally.runs);
  }
  return out + fmt::format("Event counts ({}) for {}:\n", tally.scaled ? "scaled" : "actual",
                           printable(target_text(request)));
}

std::string as_table(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                     const CountTotal& tally, WallTime now) {
  std::size_t width = kColumnWidth;
  for (const ResolvedEvent& one : events)
    width = std::max(width, count_label(one.event).size() + 2);
  const auto line = [&](std::string_view event, std::string_view id, std::string_view count,
                        std::string_view percent, std::string_view error) {
    return fmt::format("\t{:<{}}{:<{}}{:<{}}{:<{}}{}\n", event, width, request.separate ? id : "",
                       request.separate ? 10 : 0, count, kColumnWidth, percent,
                       error.empty() ? 0 : 17, error);
  };
  std::string out = table_heading(request, tally, now);
  out += line("Event", request.counts_cpus() ? "CPU" : "Task ID", "Count", "% time counted",
              tally.runs > 1 ? "Error of the mean" : "");
  for (const CountRow& row : tally.rows) {
    const bool counted = row.state == CountState::kCounted;
    out += line(count_label(events[row.event].event), id_text(row.id),
                counted ? with_commas(row.count) : std::string(state_text(row.state)),
                fmt::format("{:.2f}", row.percent_counted),
                row.error_percent ? fmt::format("±{:.2f}%", *row.error_percent) : "");
  }
  if (!tally.derived.empty()) out += "Derived:\n";
  for (const DerivedFigure& figure : tally.derived) {
    out += fmt::format("\t{:.2f}{} {}\n", figure.value, figure.is_percent ? "%" : "", figure.label);
  }
  return out;
}

std::string as_brief(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                     const CountTotal& tally, WallTime now) {
  std::string out = "\n";
  if (request.interval > 0) out += fmt::format("timestamp,{}\n", tenths_of_seconds(now));
  for (const CountRow& row : tally.rows) {
    if (request.separate) out += id_text(row.id) + ",";
    const bool counted = row.state == CountState::kCounted;
    out += fmt::format("{},{},{:.2f}", csv_quoted(count_label(events[row.event].event)),
                       counted ? std::to_string(row.count) : std::string(state_text(row.state)),
                       row.percent_counted);
    if (tally.runs > 1) out += row.error_percent ? fmt::format(",{:.2f}", *row.error_percent) : ",";
    out += '\n';
  }
  return out;
}

void write_count_row(JsonWriter& json, const CountRequest& request, const ResolvedEvent& resolved,
                     const CountRow& row) {
  const Event& event = resolved.event;
  json.begin_object().field("event", event.name);
  if (!event.requested.empty()) json.field("requested", event.requested);
  if (!event.unit_mask_name.empty()) json.field("unit_mask", event.unit_mask_name);
  json.field("kernel", event.kernel).field("user", event.user);
  if (row.id != kAllIds) json.field(request.counts_cpus() ? "cpu" : "tid", row.id);
  json.field("status", state_text(row.state)).key("count");
  row.state == CountState::kCounted ? json.value(row.count) : json.null();
  json.field("unit", event.unit()).field("percent_counted", row.percent_counted);
  if (row.error_percent) json.field("error_percent", *row.error_percent);
  if (!resolved.unsupported.empty()) json.field("reason", resolved.unsupported);
  json.end_object();
}

std::string as_json(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                    const CountTotal& tally, WallTime now) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("schema_version", kCountSchemaVersion);
  json.field("target", target_text(request));
  if (request.interval > 0) json.field("timestamp_ms", now / kMillisecond);
  json.field("runs", tally.runs).field("elapsed_ns", tally.elapsed);
  if (tally.elapsed_error_percent)
    json.field("elapsed_error_percent", *tally.elapsed_error_percent);
  json.field("scaled", tally.scaled).key("counts").begin_array();
  for (const CountRow& row : tally.rows) write_count_row(json, request, events[row.event], row);
  json.end_array().key("derived").begin_object();
  for (const DerivedFigure& figure : tally.derived) json.field(figure.key, figure.value);
  json.end_object().end_object();
  return out + '\n';
}

}  // namespace

std::string count_label(const Event& event) {
  const bool both_modes = event.kernel && event.user;
  std::string label = event.name;
  if (!event.unit_mask_name.empty() || !both_modes) {
    label += ":" + (event.unit_mask_name.empty() ? "0" : event.unit_mask_name);
  }
  if (!both_modes) label += fmt::format(":{:d}:{:d}", event.kernel, event.user);
  return printable(label);
}

std::string format_tally(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                         const CountTotal& tally, WallTime now) {
  if (request.format == CountFormat::kJson) return as_json(request, events, tally, now);
  if (request.format == CountFormat::kBrief) return as_brief(request, events, tally, now);
  return as_table(request, events, tally, now);
}

}  // namespace oprof
