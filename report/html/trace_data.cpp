#include "report/html/trace_data.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <queue>
#include <utility>

#include "libop/base/json_column.h"
#include "libop/base/text.h"
#include "report/analysis/groups.h"
#include "report/analysis/numbering.h"
#include "report/analysis/shown_trace.h"
#include "report/analysis/transform.h"

namespace oprof::page {
namespace {

constexpr std::size_t kBytesPerTraceEvent = 10;
constexpr Nanoseconds kMostOmittedCells = 100'000;
constexpr Nanoseconds kMostOmittedSteps = 2000;

// Processes begin and end in no time, but are few, and tell what the lanes are.
Nanoseconds worth_of(const TraceEvent& event) {
  return event.kind == TraceKind::kProcess ? kLongEvent : event.duration;
}

// What an event must be worth more than, for no more than `most` to be kept.
Nanoseconds worth_to_exceed(const ShownTrace& trace, std::size_t most) {
  if (trace.reader().stored_events() <= most) return -1;
  std::priority_queue<Nanoseconds, std::vector<Nanoseconds>, std::greater<>> best;
  trace.for_each([&](const TraceEvent& event) {
    if (best.size() > most && worth_of(event) <= best.top()) return;
    best.push(worth_of(event));
    if (best.size() > most + 1) best.pop();
  });
  return best.size() > most ? best.top() : -1;
}

class TraceDataWriter {
 public:
  TraceDataWriter(JsonWriter& json, WallTime start, const PageOptions& options)
      : json_(json),
        start_(start),
        trace_(*options.trace),
        names_(trace_.names()),
        range_(trace_.reader().range()),
        stacks_(options.trace->stacks()),
        cut_(worth_to_exceed(trace_, options.most_trace_events)) {
    Numbering<ThreadKey> threads;
    thread_of_.reserve(names_.tasks.size());
    for (const Task& task : names_.tasks) thread_of_.push_back(threads(thread_key(task)));
    const auto lanes = static_cast<Nanoseconds>(threads.values().size()) + 1;
    const Nanoseconds steps =
        std::clamp<Nanoseconds>(kMostOmittedCells / lanes, 1, kMostOmittedSteps);
    omitted_step_ = range_.length() / steps + 1;
    trace_.for_each([&](const TraceEvent& event) {
      worth_of(event) > cut_ ? kept_.push_back(event) : omit(event);
    });
  }

  void write() {
    json_.begin_object().key("range").begin_array();
    json_.value(range_.begin - start_).value(range_.end - start_).end_array();
    json_.key("kinds").begin_array();
    for (int kind = 0; kind <= static_cast<int>(kLastTraceKind); ++kind) {
      json_.value(trace_kind_name(static_cast<TraceKind>(kind)));
    }
    json_.end_array();
    write_tasks();
    write_events();
    write_stacks();
    write_gaps();
    write_omitted();
    json_.end_object();
  }

 private:
  using Cells = std::map<std::pair<std::uint32_t, Nanoseconds>, std::uint64_t>;  // Lane and step.

  void omit(const TraceEvent& event) {
    const Nanoseconds step = (event.begin - range_.begin) / omitted_step_;
    const bool only_on_cpu = trace_.is_of_cpu(event);
    ++omitted_;
    longest_omitted_ = std::max(longest_omitted_, event.duration);
    if (!only_on_cpu) ++omitted_by_thread_[{thread_of_[event.task], step}];
    if (only_on_cpu || (event.kind == TraceKind::kRunning && event.cpu != kAnyCpu)) {
      ++omitted_by_cpu_[{event.cpu, step}];
    }
  }

  void write_tasks() {
    json_.key("tasks").begin_object();
    json_column(json_, "thread", thread_of_, std::identity());
    json_column(json_, "pid", names_.tasks, [](const Task& task) { return task.pid; });
    json_column(json_, "tid", names_.tasks, [](const Task& task) { return task.tid; });
    json_column(json_, "name", names_.tasks,
                [&](const Task& task) { return printable(names_.strings[task.comm]); });
    json_column(json_, "program", names_.tasks, [&](const Task& task) {
      return printable(program_name(names_.images[task.application]));
    });
    json_.end_object();
  }

  void write_events() {
    Numbering<StringId> names;
    Numbering<ShownTrace::Details> details;
    json_.key("events").begin_object();
    json_column(json_, "begin", kept_, [previous = start_](const TraceEvent& event) mutable {
      return event.begin - std::exchange(previous, event.begin);
    });
    json_column(json_, "duration", kept_, [](const TraceEvent& event) { return event.duration; });
    json_column(json_, "kind", kept_,
                [](const TraceEvent& event) { return static_cast<int>(event.kind); });
    json_column(json_, "name", kept_, [&](const TraceEvent& event) { return names(event.name); });
    json_column(json_, "task", kept_, [](const TraceEvent& event) { return event.task; });
    json_column(json_, "cpu", kept_,
                [](const TraceEvent& event) { return static_cast<std::int32_t>(event.cpu); });
    json_column(json_, "details", kept_,
                [&](const TraceEvent& event) { return details(trace_.details(event)); });
    json_column(json_, "stack", kept_,
                [&](const TraceEvent& event) { return stacks_.add(event.leaf, event.callers); });
    json_.end_object();

    json_column(json_, "names", names.values(),
                [&](StringId id) { return printable(names_.strings[id]); });
    json_.key("details").begin_array();
    for (const ShownTrace::Details& list : details.values()) {
      json_.begin_array();
      for (const auto& [key, text] : list) json_.begin_array().value(key).value(text).end_array();
      json_.end_array();
    }
    json_.end_array();
  }

  void write_stacks() {
    const FrameTree& tree = stacks_.tree();
    std::vector<FrameTree::NodeId> nodes(tree.size());
    std::iota(nodes.begin(), nodes.end(), 0);
    Numbering<FunctionId> used;
    json_.key("stacks").begin_object();
    json_column(json_, "parent", nodes, [&](FrameTree::NodeId node) { return tree[node].parent; });
    json_column(json_, "fn", nodes, [&](FrameTree::NodeId node) { return used(tree[node].frame); });
    json_.end_object().key("functions").begin_object();
    json_column(json_, "name", used.values(), [&](FunctionId id) { return stacks_.name(id); });
    json_column(json_, "image", used.values(),
                [&](FunctionId id) { return stacks_.image(id, false); });
    json_.end_object();
  }

  void write_gaps() {
    json_.key("gaps").begin_array();
    for (const auto& [range, text, events] : trace_.missing()) {
      json_.begin_object().field("begin", range.begin - start_).field("end", range.end - start_);
      json_.field("text", text).end_object();
    }
    json_.end_array();
  }

  void write_omitted() {
    json_.key("omitted").begin_object().field("count", omitted_);
    json_.field("longest", longest_omitted_).field("step", omitted_step_);
    const auto write_cells = [&](std::string_view name, const Cells& cells) {
      json_.key(name).begin_object();
      json_column(json_, "track", cells,
                  [](const Cells::value_type& cell) { return cell.first.first; });
      json_column(json_, "step", cells,
                  [](const Cells::value_type& cell) { return cell.first.second; });
      json_column(json_, "count", cells, [](const Cells::value_type& cell) { return cell.second; });
      json_.end_object();
    };
    write_cells("threads", omitted_by_thread_);
    write_cells("cpus", omitted_by_cpu_);
    json_.end_object();
  }

  JsonWriter& json_;
  WallTime start_;
  const ShownTrace& trace_;
  const Profile& names_;
  TimeRange range_;
  FunctionStacks& stacks_;
  Nanoseconds cut_;
  std::vector<std::uint32_t> thread_of_;  // By TaskId.
  std::vector<TraceEvent> kept_;
  std::uint64_t omitted_ = 0;
  Nanoseconds longest_omitted_ = 0;
  Nanoseconds omitted_step_ = 1;
  Cells omitted_by_thread_;
  Cells omitted_by_cpu_;
};

}  // namespace

void write_trace(JsonWriter& json, WallTime start, const PageOptions& options) {
  TraceDataWriter(json, start, options).write();
}

std::size_t trace_bytes(const PageOptions& options) {
  if (options.trace == nullptr) return 0;
  const std::size_t events =
      std::min<std::uint64_t>(options.trace->reader().stored_events(), options.most_trace_events);
  return std::min(kBytesPerTraceEvent * events, options.data_budget / 2);
}

}  // namespace oprof::page
