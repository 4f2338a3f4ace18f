// Each process's resident memory: who grew and when, and who was killed for lack of it.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/levels.h"
#include "report/analysis/load.h"
#include "report/analysis/memory_growth.h"
#include "report/analysis/transform.h"
#include "report/opreport/records.h"

namespace oprof {
namespace {

constexpr std::size_t kProcessesInText = 20;
constexpr std::int64_t kMostMemorySteps = 100'000;

std::string signed_size(std::int64_t bytes) {
  return bytes == 0 ? "0" : (bytes < 0 ? "-" : "+") + format_size(std::abs(bytes));
}

// The reading that held at the end of each step of the process's life, with that step's peak.
std::vector<MemoryReading> readings_by_step(const ProcessMemory& process,
                                            const std::vector<TimeRange>& steps) {
  std::vector<MemoryReading> by_step;
  auto next = process.readings.begin();
  for (const TimeRange step : steps) {
    if (process.end != 0 && process.end < step.begin) break;
    std::uint64_t peak = 0;
    for (; next != process.readings.end() && next->time < step.end; ++next) {
      peak = std::max(peak, next->peak);
    }
    if (next == process.readings.begin() || is_start(next[-1])) continue;
    by_step.push_back(
        {step.begin, next[-1].resident, next[-1].swapped, std::max(peak, next[-1].resident)});
  }
  return by_step;
}

class MemoryView {
 public:
  explicit MemoryView(const Report& report)
      : report_(report), options_(report.options), rows_(memory_growth(report.profile)) {
    if (rows_.empty()) {
      throw EmptyResult(
          "no process's memory was read in what was selected",
          "the daemon reads it each second and operf each 0.1 s, so a briefer "
          "process has none; nor has an imported profile, or one of an earlier release");
    }
    Tally all;
    for (const MemoryGrowth& row : rows_) all.weight += row.rise.size();
    std::erase_if(rows_, [&](const MemoryGrowth& row) {
      return row.process->oom_killed == 0 && !report.passes_threshold({0, row.rise.size()}, all);
    });
    const std::size_t most =
        options_.top.value_or(options_.writes_records() ? SIZE_MAX : kProcessesInText);
    hidden_ = rows_.size() - std::min(rows_.size(), most);
    rows_.resize(rows_.size() - hidden_);
    if (options_.reverse_sort) std::ranges::reverse(rows_);
    if (options_.step == 0) return;
    if (report.profile.range().length() / options_.step > kMostMemorySteps) {
      throw Error(fmt::format("that --step makes more than {} steps", kMostMemorySteps),
                  "choose a longer one, or less time with since:");
    }
    steps_ = steps_of(report.profile, options_.step);
    std::erase_if(steps_, [&](TimeRange step) { return covered_time(report.profile, step) == 0; });
  }

  void write_text(ReportOutput& out) const {
    if (options_.header) {
      for (const std::string& line : remark_lines(report_.profile, {})) out.line(line);
      out.line("Resident memory, by its largest rise; growth is of resident and swapped together");
      out.line(
          fmt::format(kLayout, "growth", "resident", "swapped", "peak", "pid", "name", "when"));
    }
    for (const MemoryGrowth& row : rows_) {
      const ProcessMemory& process = *row.process;
      const auto size = [&](std::uint64_t bytes) {
        return !row.was_read() ? "-" : format_size(bytes);
      };
      out.line(fmt::format(kLayout, !row.was_read() ? "-" : signed_size(row.growth()),
                           size(row.last.resident), size(row.last.swapped), size(row.peak),
                           process.pid, printable(name_of(process)), story_of(row)));
      for (const MemoryReading& step : readings_by_step(process, steps_)) {
        out.line(fmt::format(kLayout, "", size(step.resident), size(step.swapped), size(step.peak),
                             "", "", format_time(step.time)));
      }
    }
    if (hidden_ != 0 && options_.header) {
      out.line(fmt::format("{} more: see them with --top", hidden_));
    }
  }

  void write_records(ReportOutput& out) const {
    const bool by_step = options_.step != 0;
    RecordWriter writer(report_, out, by_step ? "memory_steps" : "memory");
    const ProcessMemory nobody;
    writer.name_fields(by_step ? record_of(nobody, {}) : record_of({&nobody}));
    for (const MemoryGrowth& row : rows_) {
      if (!by_step) writer.write(record_of(row));
      for (const MemoryReading& step : readings_by_step(*row.process, steps_)) {
        writer.write(record_of(*row.process, step));
      }
    }
    writer.finish();
  }

 private:
  static constexpr std::string_view kLayout = "{:>11} {:>10} {:>10} {:>10} {:>8}  {:<16} {}";

  [[nodiscard]] std::string name_of(const ProcessMemory& process) const {
    std::string name =
        options_.long_filenames && !process.program.empty() ? process.program : process.name;
    const std::vector<Host>& hosts = report_.profile.hosts;
    const auto is_first = [&](const Host& host) { return host.name == hosts[0].name; };
    return std::ranges::all_of(hosts, is_first) ? name : name + " on " + hosts[process.host].name;
  }

  static std::string story_of(const MemoryGrowth& row) {
    std::vector<std::string> parts;
    if (row.rise.size() != 0) {
      parts.push_back(fmt::format("rose by {} in the {} from {}", format_size(row.rise.size()),
                                  format_duration(row.rise.time.length()),
                                  format_time(row.rise.time.begin)));
    }
    if (row.process->oom_killed != 0) {
      parts.push_back("killed for lack of memory (OOM) at " + format_time(row.process->oom_killed));
    } else if (row.process->end != 0) {
      parts.push_back("ended at " + format_time(row.process->end));
    }
    return join(parts, "; ");
  }

  [[nodiscard]] ReportRecord identity_of(const ProcessMemory& process) const {
    return ReportRecord()
        .number("pid", process.pid)
        .add("name", process.name)
        .text("program", process.program)
        .text("cgroup", process.cgroup)
        .add("host", report_.profile.hosts[process.host].name);
  }

  static ReportRecord& add_sizes(ReportRecord& record, const MemoryReading& reading,
                                 std::uint64_t peak) {
    if (reading.time == 0) return record.add("resident").add("swapped").add("peak");
    return record.number("resident", reading.resident)
        .number("swapped", reading.swapped)
        .number("peak", peak);
  }

  [[nodiscard]] ReportRecord record_of(const ProcessMemory& process,
                                       const MemoryReading& step) const {
    ReportRecord record = identity_of(process);
    return add_sizes(record.time("time", step.time), step, step.peak);
  }

  [[nodiscard]] ReportRecord record_of(const MemoryGrowth& row) const {
    ReportRecord record = identity_of(*row.process);
    const auto time = [&](const char* name, WallTime when) {
      when == 0 ? record.add(name) : record.time(name, when);
    };
    time("begin", row.process->start);
    time("end", row.process->end);
    add_sizes(record, row.last, row.peak)
        .add("growth", row.growth())
        .number("rise", row.rise.size());
    time("rise_begin", row.rise.time.begin);
    time("rise_end", row.rise.time.end);
    record.add("oom_killed", row.process->oom_killed != 0);
    time("oom_killed_at", row.process->oom_killed);
    return record;
  }

  const Report& report_;
  const ReportOptions& options_;
  std::vector<MemoryGrowth> rows_;
  std::size_t hidden_ = 0;
  std::vector<TimeRange> steps_;
};

void write_memory(const Report& report, ReportOutput& out) {
  const MemoryView view(report);
  report.options.writes_records() ? view.write_records(out) : view.write_text(out);
}

void add_memory_detail(Detail& detail, const ReportOptions&, TimeRange) {
  detail.memory = detail.may_lack_counts = true;
}

}  // namespace

const View kMemoryView = {.name = "memory",
                          .help = "resident memory: which process grew and when, and OOM kills",
                          .write = write_memory,
                          .add_detail = add_memory_detail,
                          .prepare = drop_counts,
                          .takes_step = true};

}  // namespace oprof
