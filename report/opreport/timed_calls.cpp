// opreport --calls: a row for each timed function, and then its callers and its histogram.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "libop/base/text.h"
#include "libop/model/call_labels.h"
#include "report/analysis/call_times.h"
#include "report/analysis/waits.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kRowsWithHistograms = 10;
constexpr std::size_t kCallersPerRow = 5;
constexpr std::uint64_t kLongestCallBar = 40;

std::string call_time(std::uint64_t time) { return format_weight(time, Unit::kNanoseconds); }

std::vector<std::pair<FunctionId, CallSum>> callers_by_calls(const FunctionCalls& row) {
  std::vector<std::pair<FunctionId, CallSum>> callers(row.callers.begin(), row.callers.end());
  std::ranges::stable_sort(callers, std::greater(), [](const auto& it) { return it.second.calls; });
  return callers;
}

class CallsWriter {
 public:
  CallsWriter(const Report& report, ReportOutput& out)
      : report_(report), out_(out), rows_(sum_calls(report)) {
    const ReportOptions& options = report.options;
    for (const FunctionCalls& row : rows_) all_.weight += row.self;
    std::erase_if(rows_, [&](const FunctionCalls& row) {
      return percent(row) < options.threshold.value_or(0);
    });
    rows_.resize(std::min(rows_.size(), options.most_rows()));
    if (std::ranges::count(options.sort, SortKey::kSymbol) != 0) {
      std::ranges::stable_sort(rows_, {}, [&](const FunctionCalls& row) { return title(row); });
    }
    if (options.reverse_sort) std::ranges::reverse(rows_);
  }

  void write_text() const {
    const bool any_unfinished = std::ranges::any_of(rows_, &FunctionCalls::unfinished);
    const auto write_row = [&](const auto& calls, const std::string& unfinished,
                               const std::vector<std::string>& times, const std::string& name) {
      std::string line = fmt::format("{:>10}", calls);
      if (any_unfinished) line += fmt::format(" {:>10}", unfinished);
      for (const std::string& time : times) line += fmt::format(" {:>10}", time);
      out_.line(fmt::format("{}  {}", line, name));
    };
    report_.write_header(out_);
    if (report_.options.header) {
      write_row("calls", "unfinished", {"total", "self", "median", "99%", "longest"}, "symbol");
    }
    for (const FunctionCalls& row : rows_) {
      write_row(row.calls, row.unfinished == 0 ? "" : std::to_string(row.unfinished),
                {call_time(row.total()), call_time(row.self), call_time(row.percentile(50)),
                 call_time(row.percentile(99)), call_time(row.longest)},
                title(row));
    }
    const bool rows_are_chosen = report_.options.threshold || report_.options.top;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      if (rows_are_chosen || at < kRowsWithHistograms) write_details(rows_[at]);
    }
  }

  void write_records() const {
    RecordWriter writer(report_, out_, "calls");
    writer.name_fields(record_of({}));
    for (const FunctionCalls& row : rows_) writer.write(record_of(row));
    writer.finish();
  }

 private:
  [[nodiscard]] ReportRecord record_of(const FunctionCalls& row) const {
    ReportRecord::List callers;
    for (const auto& [caller, sum] : callers_by_calls(row)) {
      add_function(callers.emplace_back(), caller)
          .number("calls", sum.calls)
          .number("weight", sum.total());
    }
    ReportRecord::List histogram;
    for (const FunctionCalls::Bar& bar : row.histogram()) {
      histogram.emplace_back()
          .number("from", bar.from)
          .number("to", bar.to)
          .number("calls", bar.calls);
    }
    ReportRecord record;
    return add_function(record.group(report_, row.group), row.function)
        .add("event", report_.profile.events[row.event].name)
        .number("calls", row.calls)
        .number("unfinished", row.unfinished)
        .number("weight", row.total())
        .number("self_weight", row.self)
        .add("unit", "nanoseconds")
        .percent("percent", percent(row))
        .number("median", row.percentile(50))
        .number("p99", row.percentile(99))
        .number("longest", row.longest)
        .add("callers", std::move(callers))
        .add("histogram", std::move(histogram));
  }

  [[nodiscard]] double percent(const FunctionCalls& row) const {
    return percent_of({.weight = row.total()}, all_);
  }

  ReportRecord& add_function(ReportRecord& record, FunctionId function) const {
    return record.add("symbol", report_.functions.name(function))
        .text("image",
              function == kTruncatedFunction ? "" : report_.functions.image(function).path);
  }

  // With its image, and its filter if it has one.
  [[nodiscard]] std::string title(const FunctionCalls& row) const {
    const std::string& event = report_.profile.events[row.event].name;
    const std::size_t filter = event.find(":if=");
    return printable(fmt::format(
        "{}{} ({}){}", report_.groups.active() ? report_.groups.name(row.group) + "  " : "",
        report_.functions.name(row.function), report_.shown_image(report_.image_of(row.function)),
        filter == std::string::npos ? "" : " " + event.substr(filter + 1)));
  }

  void write_details(const FunctionCalls& row) const {
    out_.line("");
    out_.line(title(row));
    const auto callers = callers_by_calls(row);
    for (std::size_t at = 0; at < std::min(callers.size(), kCallersPerRow); ++at) {
      const auto& [caller, sum] = callers[at];
      out_.line(fmt::format("{:>10} {:>10}  from {}", sum.calls, call_time(sum.total()),
                            printable(report_.functions.name(caller))));
    }
    if (callers.size() > kCallersPerRow) {
      out_.line(fmt::format("{:21}  and {} more", "", callers.size() - kCallersPerRow));
    }
    const std::vector<FunctionCalls::Bar> bars = row.histogram();
    std::uint64_t most = 1;
    for (const FunctionCalls::Bar& bar : bars) most = std::max(most, bar.calls);
    for (const FunctionCalls::Bar& bar : bars) {
      out_.line(fmt::format("{:>10} {:>10} .. {:<10} {}", bar.calls, call_time(bar.from),
                            call_time(bar.to),
                            std::string((bar.calls * kLongestCallBar + most - 1) / most, '#')));
    }
  }

  const Report& report_;
  ReportOutput& out_;
  std::vector<FunctionCalls> rows_;
  Tally all_;
};

void write_timed_calls(const Report& report, ReportOutput& out) {
  const ReportOptions& options = report.options;
  if (options.inlines || options.own_code || options.debug_info || options.show_address ||
      options.accumulated) {
    throw Error("--calls has a row for each timed function, with columns of its own",
                "leave out --inline, --own-code, -g, -w and -a");
  }
  require_counts_of(report.profile, EventKind::kCallTime, "--calls", "calls:FILE:GLOB",
                    "operf -e 'calls:./app:job_*'");
  if (std::ranges::none_of(report.profile.labels, [](const Labels& labels) {
        return find_label(labels, kCallTimeKey) != nullptr;
      })) {
    throw Error("the chosen samples have only their calls' self times, as in a fleet",
                "use -l, or --calls on the host that recorded them");
  }
  const CallsWriter writer(report, out);
  options.writes_records() ? writer.write_records() : writer.write_text();
}

}  // namespace

const View kCallsView = {.name = "calls",
                         .help = "calls, times, callers and a histogram per timed function",
                         .write = write_timed_calls,
                         .add_detail = [](Detail& detail, const ReportOptions&,
                                          TimeRange) { detail.stacks = detail.calls = true; },
                         .event = EventKind::kCallTime,
                         .lists_functions = true,
                         .takes_groups = true};

}  // namespace oprof
