#include "report/analysis/shown_trace.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/model/call_labels.h"
#include "libop/present/damage.h"
#include "libop/present/header.h"
#include "libop/present/trace_gaps.h"

namespace oprof {
namespace {

std::vector<bool> matching_functions(const Functions& functions,
                                     const std::vector<std::string>& globs) {
  std::vector<bool> matching(globs.empty() ? 0 : functions.size());
  for (FunctionId id = 0; id < matching.size(); ++id) {
    matching[id] = std::ranges::any_of(
        globs, [&](const std::string& glob) { return functions.matches(id, glob); });
  }
  return matching;
}

const char* trace_value_name(TraceKind kind) {
  switch (kind) {
    case TraceKind::kSample:
      return "weight";
    case TraceKind::kSyscall:
    case TraceKind::kCall:
      return "result";
    case TraceKind::kWakeup:
      return "waker_tid";
    case TraceKind::kInterrupt:
      return "irq";
    default:
      return "value";
  }
}

}  // namespace

ShownTrace::ShownTrace(const TraceReader& reader, const Choice& choice)
    : reader_(reader),
      stacks_(reader.names(), choice.demangling),
      min_duration_(choice.min_duration),
      focused_(matching_functions(stacks_.functions(), choice.focus)),
      ignored_(matching_functions(stacks_.functions(), choice.ignore)) {}

bool ShownTrace::passes(const TraceEvent& event) const {
  const auto holds = [&](const std::vector<bool>& marked) {
    const Functions& functions = stacks_.functions();
    bool found = event.leaf != kUnmappedLocation && marked[functions.at(event.leaf)];
    names().walk(event.callers, [&](LocationId caller) { found |= marked[functions.at(caller)]; });
    return found;
  };
  return (focused_.empty() || holds(focused_)) && (ignored_.empty() || !holds(ignored_));
}

void ShownTrace::for_each(const std::function<void(const TraceEvent&)>& visit) const {
  reader_.for_each(
      [&](const TraceEvent& event) {
        if (passes(event)) visit(event);
      },
      min_duration_);
}

ShownTrace::Details ShownTrace::details(const TraceEvent& event) const {
  Details all;
  if (event.has_value) all.emplace_back(trace_value_name(event.kind), std::to_string(event.value));
  for (const Label& label : names().labels[event.label]) {
    if (is_call_key(label.key) || label.text.empty()) continue;
    all.emplace_back(printable(label.key), printable(label.text));
  }
  if (event.unfinished) all.emplace_back("unfinished", "true");
  return all;
}

bool ShownTrace::is_of_cpu(const TraceEvent& event) const {
  return event.cpu != kAnyCpu &&
         (event.kind == TraceKind::kInterrupt || event.kind == TraceKind::kSoftirq ||
          names().tasks[event.task].tid == 0);
}

std::vector<ShownTrace::Missing> ShownTrace::missing() const {
  std::vector<Missing> all;
  const auto add = [&](TimeRange range, std::string_view text, std::uint64_t events) {
    range = range.within(reader_.range());
    if (range.begin <= range.end) all.push_back({range, printable(text), events});
  };
  for (const TraceGap& gap : reader_.gaps())
    add(gap.range, describe_dropped(gap.loss), gap.loss.count);
  for (const Damage& file : names().damage) add(file.range, describe(file), 0);
  for (const TimeRange gap : gaps_of(names())) add(gap, "not traced", 0);
  std::ranges::stable_sort(all, {}, [](const Missing& one) { return one.range.begin; });
  return all;
}

}  // namespace oprof
