#include "libop/query/trace_copier.h"

#include "libop/image/demangle.h"

namespace oprof {

TraceCopier::TraceCopier(const Selection& selection, const ListedSegment& segment,
                         const Catalog& from, CatalogBuilder& to, TimeRange time)
    : from_(from),
      filter_(selection, segment, from),
      names_(from, to),
      host_(selection.host_of(segment)),
      time_(time) {}

bool TraceCopier::chooses_name(const TraceEvent& event) {
  auto& verdicts = chosen_names_[static_cast<std::size_t>(event.kind)];
  verdicts.resize(from_.strings.size());
  std::optional<bool>& chosen = verdicts[event.name];
  if (!chosen)
    chosen = filter_.chooses_traced(trace_kind_name(event.kind), from_.strings[event.name]);
  if (*chosen || event.kind != TraceKind::kCall) return *chosen;
  chosen_functions_.resize(from_.symbols.size());
  const SymbolId symbol = from_.locations[event.leaf].symbol;
  std::optional<bool>& function = chosen_functions_[symbol];
  if (!function)
    function = filter_.chooses_traced("", demangle_name_only(from_.symbols[symbol].name));
  return *function;
}

Task TraceCopier::copy(Task task) {
  task.host = host_;
  task.application = names_.image(task.application);
  task.comm = names_.string(task.comm);
  task.cgroup = names_.string(task.cgroup);
  return task;
}

bool TraceCopier::copy(TraceEvent& event, const TracePart& part, CountTable& tasks) {
  const Task& task = part.tasks[event.task];
  if (event.begin < time_.begin || event.begin >= time_.end || !chooses_name(event) ||
      !filter_.allows(task) || !filter_.chooses_place(task, event.cpu, event.leaf) ||
      !filter_.allows_labels(task.cgroup, event.label)) {
    return false;
  }
  event.task = tasks.task(copy(task));
  event.name = names_.string(event.name);
  event.label = names_.label(event.label);
  event.leaf = names_.location(event.leaf);
  event.callers = names_.stack(event.callers);
  return true;
}

void TraceCopier::copy_names(const std::vector<TracePart>& parts, CountTable& tasks) {
  for (EventId id = 0; id < from_.events.size(); ++id) names_.event(id);
  for (StringId id = 0; id < from_.strings.size(); ++id) names_.string(id);
  for (LabelId id = 0; id < from_.labels.size(); ++id) names_.label(id);
  for (LocationId id = 0; id < from_.locations.size(); ++id) names_.location(id);
  for (StackId id = 0; id < from_.stacks.size(); ++id) names_.stack(id);
  for (const TracePart& part : parts) {
    for (const Task& task : part.tasks) {
      if (filter_.allows(task)) tasks.task(copy(task));
    }
  }
}

}  // namespace oprof
