// opreport --io: what was done to each file, pipe and socket, and from where.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/objects.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kObjectsWithCallers = 10;
constexpr std::size_t kCallersPerObject = 4;

using IoRow = std::pair<const std::string, ObjectIo>;

// "ENOENT 3, EACCES 1"
std::string error_list(const ObjectIo& object) {
  std::vector<std::pair<std::string, std::uint64_t>> errors(object.errors_by_name.begin(),
                                                            object.errors_by_name.end());
  std::ranges::stable_sort(errors, std::greater(), [](const auto& error) { return error.second; });
  std::string text;
  for (const auto& [name, calls] : errors) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, calls);
  }
  return text;
}

class IoWriter {
 public:
  IoWriter(const Report& report, ReportOutput& out)
      : report_(report),
        out_(out),
        places_(report.functions, report.sources),
        sums_(sum_io(report.profile, places_)) {}

  void write_text() {
    const std::optional<double> threshold = report_.options.threshold;
    report_.write_header(out_);
    if (report_.options.header) {
      out_.line("    seconds     calls    errors    bytes read bytes written  object");
    }
    std::vector<const IoRow*> rows = shown_rows();
    for (const IoRow* row : rows) {
      const std::string errors = error_list(row->second);
      write_line(row->second, printable(row->first) + (errors.empty() ? "" : "  (" + errors + ")"));
    }
    write_line(sums_.total, "total");
    if (!threshold) rows.resize(std::min(rows.size(), kObjectsWithCallers));
    for (const IoRow* row : rows) {
      out_.line("");
      out_.line(printable(row->first) + ", from:");
      auto callers = by_time(row->second.callers);
      if (!threshold) callers.resize(std::min(callers.size(), kCallersPerObject));
      for (const auto* caller : callers) write_line(caller->second, caller->first);
    }
  }

  void write_records() {
    RecordWriter writer(report_, out_, "io");
    writer.name_fields(record_of("", {}));
    for (const IoRow* row : shown_rows()) {
      writer.write(record_of(row->first, row->second));
    }
    writer.finish();
  }

 private:
  [[nodiscard]] ReportRecord record_of(const std::string& name, const ObjectIo& object) const {
    std::vector<std::string> callers;
    callers.reserve(object.callers.size());
    for (const auto* caller : by_time(object.callers)) callers.push_back(caller->first);
    return ReportRecord()
        .add("object", name)
        .number("calls", object.samples)
        .number("bytes_read", object.bytes_read)
        .number("bytes_written", object.bytes_written)
        .add("weight", object.time)
        .add("unit", "nanoseconds")
        .add("longest", object.longest)
        .percent("percent", percent_of_time(object.time, sums_.total.time))
        .number("errors", object.errors)
        .text("errors_by_name", error_list(object))
        .add("callers", join(callers, "; "));
  }

  [[nodiscard]] std::vector<const IoRow*> shown_rows() const {
    std::vector<const IoRow*> rows = by_time(sums_.objects);
    std::erase_if(rows, [&](const IoRow* row) {
      return percent_of_time(row->second.time, sums_.total.time) <
             report_.options.threshold.value_or(0);
    });
    rows.resize(std::min(rows.size(), report_.options.most_rows()));
    return rows;
  }

  void write_line(const IoSum& sum, const std::string& what) {
    const auto unless_zero = [](std::uint64_t number) {
      return number == 0 ? "" : std::to_string(number);
    };
    out_.line(fmt::format("{:>11} {:>9} {:>9} {:>13} {:>13}  {}", in_seconds(sum.time, 6),
                          sum.samples, unless_zero(sum.errors), unless_zero(sum.bytes_read),
                          unless_zero(sum.bytes_written), what));
  }

  const Report& report_;
  ReportOutput& out_;
  Places places_;
  IoSums sums_;
};

void write_io(const Report& report, ReportOutput& out) {
  require_counts_of(report.profile, EventKind::kIoTime, "--io", "IO_TIME", "operf --io");
  IoWriter writer(report, out);
  report.options.writes_records() ? writer.write_records() : writer.write_text();
}

}  // namespace

const View kIoView = {
    .name = "io",
    .help = "calls, bytes, time and errors per file and socket",
    .write = write_io,
    .add_detail = [](Detail& detail, const ReportOptions&,
                     TimeRange) { detail.stacks = detail.objects = detail.exact_objects = true; },
    .prepare = keep_only_io,
    .event = EventKind::kIoTime,
    .shows_parked = true};

}  // namespace oprof
