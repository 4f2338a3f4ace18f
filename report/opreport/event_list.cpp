#include "report/opreport/event_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/model/call_labels.h"
#include "libop/present/header.h"
#include "libop/present/trace_gaps.h"
#include "libop/query/profile_source.h"
#include "report/analysis/shown_trace.h"
#include "report/opreport/records.h"

namespace oprof {
namespace {

// What rows say of the things that events refer to.
class EventWords {
 public:
  EventWords(const Profile& names, const Functions& functions)
      : names_(names), functions_(functions) {
    for (const Labels& set : names.labels) {
      std::vector<std::string> pairs;
      for (const Label& label : set) {
        if (is_call_key(label.key) || label.key == kErrorKey || label.text.empty()) continue;
        pairs.push_back(fmt::format("{}={}", label.key, label.text));
      }
      labels_.push_back(join(pairs, " "));
    }
  }

  [[nodiscard]] const std::string& labels(const TraceEvent& event) const {
    return labels_[event.label];
  }
  [[nodiscard]] std::string error(const TraceEvent& event) const {
    return std::string(label_value(names_.labels[event.label], kErrorKey));
  }
  [[nodiscard]] std::string symbol(const TraceEvent& event) const {
    return has_place(event) ? functions_.name(functions_.at(event.leaf)) : "";
  }
  // Innermost first. Empty if it has no more than a place.
  [[nodiscard]] std::vector<std::string> stack(const TraceEvent& event) const {
    std::vector<std::string> frames;
    if (event.callers == stack_root(StackEnd::kNotRecorded)) return frames;
    const auto add = [&](LocationId id) {
      frames.push_back(functions_.folded_name(functions_.at(id)));
    };
    if (has_place(event)) add(event.leaf);
    if (is_truncated(names_.walk(event.callers, add))) frames.emplace_back("[truncated]");
    return frames;
  }

 private:
  static bool has_place(const TraceEvent& event) { return event.leaf != kUnmappedLocation; }

  const Profile& names_;
  const Functions& functions_;
  std::vector<std::string> labels_;
};

// Calls on_event and on_gap in order of time, and says how many events there were.
template <typename OnEvent, typename OnGap>
std::uint64_t visit_rows(const ShownTrace& shown, const ReportOptions& options, OnEvent on_event,
                         OnGap on_gap) {
  const TraceReader& trace = shown.reader();
  auto gap = trace.gaps().begin();
  std::uint64_t rows = 0;
  const auto write = [&](const TraceEvent& event) {
    for (; gap != trace.gaps().end() && gap->range.begin <= event.begin; ++gap) on_gap(*gap);
    on_event(event);
    ++rows;
  };
  std::vector<TraceEvent> longest;  // For --top: a heap, with the shortest of them in front.
  const auto longer = [](const TraceEvent& a, const TraceEvent& b) {
    return a.duration > b.duration;
  };
  shown.for_each([&](const TraceEvent& event) {
    if (!options.top) return write(event);
    longest.push_back(event);
    std::ranges::push_heap(longest, longer);
    if (longest.size() <= options.most_rows()) return;
    std::ranges::pop_heap(longest, longer);
    longest.pop_back();
  });
  std::ranges::sort(longest, InTraceOrder());
  std::ranges::for_each(longest, write);
  std::for_each(gap, trace.gaps().end(), on_gap);
  return rows;
}

class EventLines {
 public:
  EventLines(const Profile& names, const EventWords& words, ReportOutput& out)
      : names_(names), words_(words), out_(out), printable_(names.strings.size()) {}

  void write(const TraceEvent& event) {
    const Task& task = names_.tasks[event.task];
    start_line(event.begin, event.duration);
    fmt::format_to(std::back_inserter(line_), " {:>4} {:>7} {:<15} {:<9} {}",
                   event.cpu == kAnyCpu ? "-" : std::to_string(event.cpu), task.tid,
                   text(task.comm), trace_kind_name(event.kind), text(event.name));
    add_value(event);
    for (const std::string& word : {words_.error(event), words_.labels(event)}) {
      if (!word.empty()) line_.append(" ").append(printable(word));
    }
    if (event.unfinished) line_ += " (unfinished)";
    const std::vector<std::string> stack = words_.stack(event);
    const std::string symbol = event.kind == TraceKind::kCall ? "" : words_.symbol(event);
    if (stack.empty() && !symbol.empty()) line_.append(" in ").append(printable(symbol));
    out_.line(line_);
    if (!stack.empty()) out_.line("        in " + printable(join(stack, " < ")));
  }

  void write(const TraceGap& gap) {
    start_line(gap.range.begin, gap.range.length());
    out_.line(fmt::format("{} {:28} {:<9} {}", line_, "", "gap", describe_dropped(gap.loss)));
  }

 private:
  void start_line(WallTime begin, Nanoseconds duration) {
    if (const WallTime second = round_down(begin, kSecond); second != second_) {
      second_ = second;
      const std::string full = format_time(second);
      time_of_day_ = full.substr(full.find('T') + 1, std::strlen("12:00:00"));
    }
    line_.clear();
    fmt::format_to(std::back_inserter(line_), "{}.{:06} {:>11}", time_of_day_,
                   begin % kSecond / kMicrosecond, duration == 0 ? "" : format_duration(duration));
  }

  void add_value(const TraceEvent& event) {
    if (!event.has_value || event.kind == TraceKind::kSample || event.kind == TraceKind::kWakeup) {
      return;
    }
    constexpr std::int64_t kLeastAddress = std::int64_t{1} << 32;
    const char* sign = event.kind == TraceKind::kInterrupt ? "irq" : "=";
    line_ += event.value < kLeastAddress ? fmt::format(" {} {}", sign, event.value)
                                         : fmt::format(" {} {:#x}", sign, event.value);
  }

  const std::string& text(StringId id) {
    if (printable_[id].empty()) printable_[id] = printable(names_.strings[id]);
    return printable_[id];
  }

  const Profile& names_;
  const EventWords& words_;
  ReportOutput& out_;
  std::vector<std::string> printable_;
  WallTime second_ = -1;
  std::string time_of_day_;
  std::string line_;
};

std::uint64_t write_event_lines(const ShownTrace& shown, const EventWords& words,
                                const ReportOptions& options, ReportOutput& out) {
  const TraceReader& trace = shown.reader();
  if (options.header) {
    out.line(fmt::format("Traced {}, from {}", format_duration(trace.range().length()),
                         format_time(trace.range().begin)));
    for (const Loss& loss : dropped_in(trace.gaps())) out.line("Loss: " + explain_dropped(loss));
    for (const std::string& line : loss_lines(trace.names())) out.line(line);
    out.line("begin              duration  cpu     tid comm            kind      name");
  }
  EventLines lines(trace.names(), words, out);
  const auto write = [&](const auto& row) { lines.write(row); };
  return visit_rows(shown, options, write, write);
}

// `task` is null for a gap, which has only a time and a count.
ReportRecord event_record(const TraceEvent& event, const Task* task, const Profile& names,
                          const EventWords& words, std::optional<std::uint64_t> dropped = {}) {
  const auto if_so = [](bool known, std::int64_t value) {
    return known ? ReportRecord::Value(value) : ReportRecord::Value();
  };
  const bool is_gap = task == nullptr;
  const Task owner = is_gap ? Task() : *task;
  const bool is_syscall = event.kind == TraceKind::kSyscall;
  std::vector<std::string> stack = words.stack(event);
  std::ranges::reverse(stack);
  ReportRecord record;
  const std::int64_t microseconds = event.begin / kMicrosecond;
  record.add("name", is_gap ? "[dropped]" : names.strings[event.name])
      .add("kind", std::string(is_gap ? "gap" : trace_kind_name(event.kind)))
      .add("begin", static_cast<double>(microseconds) / 1e6)
      .add("begin_ns", event.begin)
      .add("duration", event.duration)
      .add("unit", "nanoseconds")
      .add("cpu", if_so(event.cpu != kAnyCpu, event.cpu))
      .add("tgid", if_so(!is_gap, owner.pid))
      .add("tid", if_so(!is_gap, owner.tid))
      .text("comm", names.strings[owner.comm])
      .add("result", if_so(event.has_value && is_syscall, event.value))
      .text("error", words.error(event))
      .add("value", if_so(event.has_value && !is_syscall, event.value))
      .text("labels", words.labels(event))
      .add("unfinished", event.unfinished)
      .text("symbol", words.symbol(event))
      .text("stack", join(stack, ";"))
      .maybe("dropped", dropped);
  if (names.hosts.size() > 1) record.text("host", is_gap ? "" : names.hosts[owner.host].name);
  return record;
}

std::uint64_t write_event_records(const ShownTrace& shown, const EventWords& words,
                                  const ReportOptions& options, ReportOutput& out) {
  const TraceReader& trace = shown.reader();
  const Profile& names = trace.names();
  RecordWriter writer(options, out, "events", [&](JsonWriter& json) {
    describe_coverage(names, json);
    describe_losses(dropped_in(trace.gaps()), json);
    json.key("gaps").begin_array();
    for (const TraceGap& gap : trace.gaps()) {
      ReportRecord record;
      record.time("begin", gap.range.begin).time("end", gap.range.end + kMillisecond - 1);
      record.add("cause", std::string(describe(gap.loss.cause).key))
          .number("count", gap.loss.count);
      write_json_object(json, record);
    }
    describe_damage(names.damage, json.end_array());
  });
  writer.name_fields(event_record({}, nullptr, names, words));
  const std::uint64_t rows = visit_rows(
      shown, options,
      [&](const TraceEvent& event) {
        writer.write(event_record(event, &names.tasks[event.task], names, words));
      },
      [&](const TraceGap& gap) {
        writer.write(event_record({.begin = gap.range.begin, .duration = gap.range.length()},
                                  nullptr, names, words, gap.loss.count));
      });
  writer.finish();
  return rows;
}

}  // namespace

void write_event_list(const TraceReader& trace, const ReportOptions& options, ReportOutput& out) {
  if (trace.empty()) {
    throw EmptyResult("--events needs a trace, and the selected profile and time have none",
                      "record with `operf --trace COMMAND`, or read a session:NAME that "
                      "`opcontrol --snapshot=NAME` has saved");
  }
  if (trace.names().tasks.empty() && !options.words.empty()) {
    throw EmptyResult("no events found: profile specification too strict ?",
                      "no traced thread matches " + join(options.words, " "));
  }
  out.restrict_to(trace.names().readers);
  ShownTrace shown(trace, ShownTrace::Choice{options.min_duration, options.focus, options.ignore,
                                             options.demangling});
  const EventWords words(trace.names(), shown.stacks().functions());
  const std::uint64_t rows = options.writes_records()
                                 ? write_event_records(shown, words, options, out)
                                 : write_event_lines(shown, words, options, out);
  out.flush();
  if (rows == 0) note("No event of the trace is selected.");
  if (options.format == ReportFormat::kJson || (!options.writes_records() && options.header))
    return;
  for (const Loss& loss : dropped_in(trace.gaps())) warn(explain_dropped(loss));
}

const View kEventsView = {.name = "events", .help = "the events of a trace, in order"};

}  // namespace oprof
