// The kernel's settings during a profile, and those that differ between two.
#include "report/opreport/tunables.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/transform.h"
#include "report/analysis/tunables.h"

namespace oprof {
namespace {

constexpr std::size_t kTunableNameWidth = 48;

void require_tunables(const Profile& profile, const char* whose) {
  if (!profile.tunables.empty()) return;
  throw EmptyResult(fmt::format("{} holds no tunables", whose),
                    "the daemon and operf record them when they sample; an imported profile, an "
                    "engine's, or one of an earlier release has none");
}

ReportRecord difference_record(const TunableDifference& difference) {
  return ReportRecord()
      .add("name", difference.name)
      .add("value", difference.after)
      .add("baseline_value", difference.before);
}

void write_tunable_records(const Report& report, const std::vector<TunableChange>& rows,
                           ReportOutput& out) {
  const auto record_of = [&](const TunableChange& row) {
    ReportRecord record;
    record.add("name", row.after->name).add("value", row.after->value);
    if (row.before == nullptr) {
      record.add("changed_at").add("previous_value");
    } else {
      record.time("changed_at", row.after->time).add("previous_value", row.before->value);
    }
    return record.add("host", report.profile.hosts[row.after->host].name);
  };
  RecordWriter writer(report.options, out, "tunables", [&](JsonWriter& json) {
    describe_profile(report, json);
    json.key("changes").begin_array();
    for (const TunableChange& change : tunable_changes(report.profile)) {
      write_json_object(json, record_of(change));
    }
    json.end_array();
  });
  for (const TunableChange& row : rows) writer.write(record_of(row));
  writer.finish();
}

void write_tunables(const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  require_tunables(profile, "the profile");
  std::vector<TunableChange> rows = last_tunables(profile);
  const bool has_hosts = rows.front().after->host != rows.back().after->host;
  rows.resize(std::min(rows.size(), report.options.most_rows()));
  if (report.options.writes_records()) return write_tunable_records(report, rows, out);

  const auto host_of = [&](const TunableChange& row) {
    return has_hosts ? printable(profile.hosts[row.after->host].name) + ": " : "";
  };
  if (report.options.header) {
    for (const std::string& line : remark_lines(profile, {})) out.line(line);
    for (const TunableChange& change : tunable_changes(profile)) {
      out.line(fmt::format("Change: {} {}{}", format_time(change.after->time), host_of(change),
                           change.describe()));
    }
    out.line(fmt::format("{:<{}}value", "name", kTunableNameWidth));
  }
  for (const TunableChange& row : rows) {
    std::string line = host_of(row);
    add_field(line, printable(row.after->name), kTunableNameWidth);
    out.line(line + printable(row.after->value));
  }
}

void add_tunables_detail(Detail& detail, const ReportOptions&, TimeRange) {
  detail.tunables = detail.may_lack_counts = true;
}

}  // namespace

void write_tunable_differences(const Profile& baseline, const Profile& changed,
                               const ReportOptions& options, ReportOutput& out) {
  require_tunables(baseline, "the baseline");
  require_tunables(changed, "the new profile");
  out.restrict_to(std::min(baseline.readers, changed.readers));
  std::vector<TunableDifference> rows = tunable_differences(baseline, changed);
  rows.resize(std::min(rows.size(), options.most_rows()));
  if (options.writes_records()) {
    RecordWriter writer(options, out, "tunable_changes", [](JsonWriter&) {});
    writer.name_fields(difference_record({}));
    for (const TunableDifference& row : rows) writer.write(difference_record(row));
    return writer.finish();
  }
  if (rows.empty() && options.header) out.line("No tunable differs");
  for (const TunableDifference& row : rows) out.line(row.describe());
}

void note_tunable_differences(const Profile& baseline, const Profile& changed, ReportOutput& out) {
  constexpr std::size_t kInAHeader = 10;
  const std::vector<TunableDifference> all = tunable_differences(baseline, changed);
  for (std::size_t at = 0; at < std::min(all.size(), kInAHeader); ++at) {
    out.line("Tunable: " + all[at].describe());
  }
  if (all.size() <= kInAHeader) return;
  out.line(fmt::format("Tunable: {} more differ, which --tunables shows", all.size() - kInAHeader));
}

void describe_tunable_differences(const Profile& baseline, const Profile& changed,
                                  JsonWriter& json) {
  json.key("tunables").begin_array();
  for (const TunableDifference& difference : tunable_differences(baseline, changed)) {
    write_json_object(json, difference_record(difference));
  }
  json.end_array();
}

const View kTunablesView = {.name = "tunables",
                            .help = "the kernel's settings, and when they changed",
                            .write = write_tunables,
                            .add_detail = add_tunables_detail,
                            .prepare = drop_counts};

}  // namespace oprof
