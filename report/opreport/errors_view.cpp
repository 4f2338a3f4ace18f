// opreport --errors: what operf --check found.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/model/checked_error.h"
#include "libop/present/phrases.h"
#include "report/analysis/checked_errors.h"
#include "report/analysis/places.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

// What the checker said beyond its message, such as where the block was allocated.
std::span<const Label> remarks_of(const Profile& profile, const CheckedError& error) {
  const Labels& labels = profile.labels[error.first->label];
  return std::span(labels).subspan(std::min<std::size_t>(labels.size(), 2));
}

void write_error_records(const Report& report, const std::vector<CheckedError>& errors,
                         ReportOutput& out) {
  const Profile& profile = report.profile;
  const Places places(report.functions);
  const auto record_of = [&](const CheckedError& error) {
    const Count& count = *error.first;
    std::vector<std::string> remarks;
    std::vector<std::string> stacks;
    for (const Label& remark : remarks_of(profile, error)) {
      remarks.push_back(remark.text);
      stacks.push_back(remark.stack >= kStackRoots ? places.whole(remark.stack) : "");
    }
    ReportRecord record;
    record.add("kind", std::string(error.kind))
        .add("message", std::string(error.message))
        .number("count", error.count)
        .number("bytes", error.bytes)
        .add("application", profile.images[profile.tasks[count.task].application].path)
        .add("image", profile.image_at(count.leaf).path)
        .add("symbol", places.leaf_name(count))
        .source_line(report.sources.line_at(count.leaf))
        .add("stack", places.whole(count.leaf, count.callers))
        .text("remarks", join(remarks, " | "))
        .text("other_stacks", join(stacks, " | "));
    return record;
  };
  RecordWriter writer(report, out, "errors");
  writer.name_fields(record_of({&profile.counts[0]}));
  for (const CheckedError& error : errors) writer.write(record_of(error));
  writer.finish();
}

void write_error_stack(const Report& report, LocationId leaf, StackId callers, ReportOutput& out) {
  const char* word = "at";
  const auto write_frame = [&](LocationId location) {
    const SourceLine line = report.sources.line_at(location);
    out.line(fmt::format("    {} {} ({})", std::exchange(word, "by"),
                         printable(report.functions.name(report.functions.at(location))),
                         line.known()
                             ? report.shown_line(line)
                             : report.shown_image(report.profile.locations[location].image)));
  };
  write_frame(leaf);
  if (is_truncated(report.profile.walk(callers, write_frame))) out.line("    by [truncated]");
}

void write_errors(const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  if (std::ranges::count(profile.events, EventKind::kChecked, &Event::kind) == 0) {
    throw Error("--errors needs the event ERRORS, and the selected profile has none of it",
                "record with `operf --check=memory COMMAND`, or with --check=threads");
  }
  std::vector<CheckedError> errors = sum_errors(profile);
  const std::size_t distinct = errors.size();
  errors.resize(std::min(distinct, report.options.most_rows()));
  if (report.options.writes_records()) return write_error_records(report, errors, out);

  report.write_header(out);
  if (distinct == 0) return out.line("No errors were found.");
  for (const CheckedError& error : errors) {
    out.line("");
    out.line(fmt::format("{}: {}; {}", printable(error.kind), printable(error.message),
                         error.bytes == 0
                             ? counted(error.count, "time", "times")
                             : fmt::format("{} in {}", counted(error.bytes, "byte", "bytes"),
                                           counted(error.count, "block", "blocks"))));
    write_error_stack(report, error.first->leaf, error.first->callers, out);
    for (const Label& remark : remarks_of(profile, error)) {
      out.line("  " + printable(remark.text));
      if (remark.stack < kStackRoots) continue;
      const StackNode& top = profile.stacks[remark.stack];
      write_error_stack(report, top.location, top.parent, out);
    }
  }
  out.line("");
  out.line(counted(distinct, "distinct error or leak", "distinct errors and leaks") + " in all");
}

}  // namespace

const View kErrorsView = {.name = "errors",
                          .help = "the errors and leaks that operf --check found",
                          .write = write_errors,
                          .add_detail =
                              [](Detail& detail, const ReportOptions&, TimeRange) {
                                detail.stacks = true;
                                detail.label = kErrorRemarkKey;
                              },
                          .event = EventKind::kChecked};

}  // namespace oprof
