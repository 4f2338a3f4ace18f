#include "report/opreport/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libop/base/csv.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

double epoch_seconds(WallTime time) {
  const WallTime milliseconds = time / kMillisecond;
  return static_cast<double>(milliseconds) / 1000;
}

// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads.
std::string csv_text(std::string_view text) {
  std::string cell = printable(text);
  const std::size_t first = cell.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(cell[first]) != cell.npos) {
    cell.insert(0, "'");
  }
  return csv_quoted(cell);
}

void write_json_list(JsonWriter& json, const ReportRecord::List& records) {
  json.begin_array();
  for (const ReportRecord& record : records) write_json_object(json, record);
  json.end_array();
}

std::string csv_cell(const ReportRecord::Value& cell) {
  return std::visit(
      []<typename Type>(const Type& value) -> std::string {
        if constexpr (std::is_same_v<Type, std::monostate>) {
          return {};
        } else if constexpr (std::is_same_v<Type, std::string>) {
          return csv_text(value);
        } else if constexpr (std::is_same_v<Type, ReportRecord::List>) {
          std::string text;
          JsonWriter json(text);
          write_json_list(json, value);
          return csv_quoted(text);
        } else {
          return fmt::format("{}", value);
        }
      },
      cell);
}

void write_ranges(JsonWriter& json, std::string_view name, const std::vector<TimeRange>& ranges) {
  json.key(name).begin_array();
  for (const TimeRange& range : ranges) {
    json.begin_object().field("begin", epoch_seconds(range.begin));
    json.field("end", epoch_seconds(range.end)).end_object();
  }
  json.end_array();
}

void describe_endings(JsonWriter& json, std::string_view name,
                      const std::vector<Process>& processes) {
  json.key(name).begin_array();
  for (const Process& process : processes) {
    ReportRecord record;
    record.number("pid", process.pid).add("name", process.name).time("begin", process.start);
    process.end == 0 ? record.add("end") : record.time("end", process.end);
    write_json_object(json, record.ending(process));
  }
  json.end_array();
}

void describe_absences(const std::vector<AbsentHost>& hosts, JsonWriter& json) {
  json.key("late_hosts").begin_array();
  for (const AbsentHost& host : hosts) {
    if (host.last == 0) continue;
    json.begin_object()
        .field("name", host.name)
        .field("end", epoch_seconds(host.last))
        .end_object();
  }
  json.end_array().key("silent_hosts").begin_array();
  for (const AbsentHost& host : hosts) {
    if (host.last == 0) json.value(host.name);
  }
  json.end_array();
}

void describe_columns(const Report& report, JsonWriter& json) {
  json.key("columns").begin_array();
  for (std::size_t column = 0; column < report.columns.size(); ++column) {
    const Event& event = report.event(column);
    ReportRecord record;
    record.cell(report, column, report.columns[column].total)
        .number("period", report.scale(column).period())
        .number("unit_mask", event.unit_mask)
        .text("requested", event.requested);
    write_json_object(json, record);
  }
  json.end_array();
}

}  // namespace

void write_json_object(JsonWriter& json, const ReportRecord& record) {
  json.begin_object();
  for (const ReportRecord::Field& field : record.fields()) {
    json.key(field.name);
    std::visit(
        [&]<typename Type>(const Type& value) {
          if constexpr (std::is_same_v<Type, std::monostate>) {
            json.null();
          } else if constexpr (std::is_same_v<Type, ReportRecord::List>) {
            write_json_list(json, value);
          } else {
            json.value(value);
          }
        },
        field.value);
  }
  json.end_object();
}

double rounded_percent(double percent) { return std::round(percent * 1e6) / 1e6; }

ReportRecord& ReportRecord::time(std::string name, WallTime value) {
  return add(std::move(name), epoch_seconds(value));
}

ReportRecord& ReportRecord::address(std::uint64_t value) {
  return add("address", fmt::format("{:#x}", value));
}

ReportRecord& ReportRecord::source_line(SourceLine line) {
  if (!line.known()) return add("file").add("line");
  return add("file", std::string(line.file)).number("line", line.line);
}

ReportRecord& ReportRecord::ending(const Process& process) {
  return maybe<std::int64_t>("exit_status", exit_status_of(process))
      .maybe<std::int64_t>("signal", fatal_signal_of(process));
}

ReportRecord& ReportRecord::group(const Report& report, GroupId group) {
  const CountGroups& groups = report.groups;
  if (!groups.active()) return *this;
  add("group", groups.name(group));
  if (groups.by() == GroupBy::kObject) return add("object", groups.name(group));
  if (groups.by() == GroupBy::kCpu) return group == kAnyCpu ? add("cpu") : number("cpu", group);
  if (groups.by() != GroupBy::kProcess && groups.by() != GroupBy::kThread) return *this;
  const Task& task = groups.task(group);
  add("comm", report.profile.strings[task.comm]).number("tgid", task.pid);
  return groups.by() == GroupBy::kThread ? number("tid", task.tid) : *this;
}

ReportRecord& ReportRecord::cell(const Report& report, std::size_t column, Tally tally) {
  const ReportColumn& about = report.columns[column];
  add("event", report.event(column).name);
  if (report.columns.axis() != ColumnAxis::kEvent) {
    add(report.columns.axis_name(), about.id ? Value(std::uint64_t{*about.id}) : Value());
  }
  return amounts(report.event(column), tally, about.total);
}

ReportRecord& ReportRecord::cell(const Event& event, Tally tally, Tally whole) {
  return add("event", event.name).amounts(event, tally, whole);
}

ReportRecord& ReportRecord::amounts(const Event& event, Tally tally, Tally whole) {
  return number("samples", tally.samples)
      .number("weight", tally.weight)
      .add("unit", std::string(event.unit()))
      .percent("percent", percent_of(tally, whole));
}

ReportRecord& ReportRecord::share(const std::string& prefix, Tally tally, Tally whole) {
  return number(prefix + "_samples", tally.samples)
      .number(prefix + "_weight", tally.weight)
      .add(prefix + "_percent", rounded_percent(percent_of(tally, whole)));
}

ReportRecord tree_record(std::uint64_t id, const std::vector<std::uint64_t>& path) {
  ReportRecord record;
  record.number("id", id);
  path.empty() ? record.add("parent") : record.number("parent", path.back());
  return record.number("depth", path.size());
}

RecordWriter::RecordWriter(const ReportOptions& options, ReportOutput& out, std::string_view view,
                           const Preamble& preamble)
    : options_(options), out_(out) {
  if (options.format != ReportFormat::kJson) return;
  std::string text;
  JsonWriter json(text);
  json.begin_object().field("schema_version", kJsonSchemaVersion).field("view", view);
  json.key("specification").begin_array();
  for (const std::string& word : options.words) json.value(word);
  json.end_array();
  preamble(json);
  json.key("rows").begin_array();
  out.write(text);
}

RecordWriter::RecordWriter(const Report& report, ReportOutput& out, std::string_view view)
    : RecordWriter(report.options, out, view,
                   [&](JsonWriter& json) { describe_profile(report, json); }) {}

void RecordWriter::name_fields(const ReportRecord& example) {
  if (options_.format != ReportFormat::kCsv || !options_.header || named_fields_) return;
  named_fields_ = true;
  std::vector<std::string> names;
  for (const ReportRecord::Field& field : example.fields()) names.push_back(field.name);
  out_.line(join(names, ","));
}

void RecordWriter::write(const ReportRecord& record) {
  if (options_.format == ReportFormat::kJson) {
    std::string text = wrote_any_ ? ",\n" : "\n";
    JsonWriter json(text);
    write_json_object(json, record);
    out_.write(text);
  } else {
    name_fields(record);
    std::vector<std::string> cells;
    for (const ReportRecord::Field& field : record.fields()) cells.push_back(csv_cell(field.value));
    out_.write(join(cells, ",") + "\n");
  }
  wrote_any_ = true;
}

void RecordWriter::write_cells(const Report& report, const ReportRecord& record, Cells cells) {
  const bool never_ran = std::ranges::all_of(cells, &Tally::empty);
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (never_ran ? report.event(column).kind == EventKind::kCoverage : !cells[column].empty())
      write(ReportRecord(record).cell(report, column, cells[column]));
  }
}

void RecordWriter::write_cells(const Report& report, const ReportRecord& record, Cells self,
                               Cells totals) {
  for (std::size_t column = 0; column < self.size(); ++column) {
    if (totals[column].empty()) continue;
    write(ReportRecord(record)
              .cell(report, column, self[column])
              .share("total", totals[column], report.columns[column].total));
  }
}

void RecordWriter::finish() {
  if (options_.format == ReportFormat::kJson) out_.write("\n]}\n");
}

void describe_damage(const std::vector<Damage>& damage, JsonWriter& json) {
  json.key("damage").begin_array();
  for (const Damage& file : damage) {
    const auto moment = [&](WallTime time) {
      return file.range.empty() ? NAN : epoch_seconds(time);
    };
    json.begin_object().field("path", file.path).field("cause", file.cause);
    json.field("begin", moment(file.range.begin)).field("end", moment(file.range.end)).end_object();
  }
  json.end_array();
}

void describe_coverage(const Profile& profile, JsonWriter& json) {
  json.key("hosts").begin_array();
  for (const Host& host : profile.hosts) {
    json.begin_object().field("name", host.name).field("architecture", host.architecture);
    json.field("kernel", host.kernel_release).field("cpu_model", host.cpu_model);
    json.field("cpus", host.cpu_count);
    if (profile.host_time != 0) {
      json.key("labels").begin_object();
      for (const Label& label : host.labels) json.field(label.key, label.text);
      json.end_object();
    }
    json.end_object();
  }
  json.end_array();
  if (profile.host_time != 0) describe_absences(profile.absent_hosts, json);
  write_ranges(json, "coverage", profile.coverage);
}

void describe_losses(const std::vector<Loss>& losses, JsonWriter& json) {
  json.key("losses").begin_array();
  for (const Loss& loss : losses) {
    json.begin_object().field("cause", describe(loss.cause).key);
    json.field("count", loss.count).end_object();
  }
  json.end_array();
}

void describe_profile(const Report& report, JsonWriter& json) {
  const Profile& profile = report.profile;
  describe_coverage(profile, json);
  json.field("idle_percent", idle_percent(profile).value_or(NAN));
  describe_columns(report, json);
  describe_losses(profile.losses, json);
  describe_damage(profile.damage, json);
  describe_endings(json, "runs", profile.runs);
  describe_endings(json, "crashes", profile.crashes);
  json.key("notices").begin_array();
  for (const std::string& notice : profile.notices) json.value(notice);
  json.end_array();
}

}  // namespace oprof
