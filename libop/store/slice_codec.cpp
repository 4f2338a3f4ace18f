#include "libop/store/slice_codec.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace oprof {
namespace {

enum FactColumn { kStep, kLoss, kNotice, kEventName, kFactColumns };

// Counts that share event, task, time, CPU and label form a group, and state those once.
enum CountColumn {
  kTaskPid,
  kTaskTid,
  kTaskStart,
  kTaskApplication,
  kTaskComm,
  kTaskCgroup,
  kGroupEvent = kTaskColumns,
  kGroupTask,
  kGroupTick,
  kGroupCpu,
  kGroupLabel,
  kGroupSize,
  kFirstLeaf,
  kLeafStep,
  kSamples,
  kWeightSurprise,
  kLongest,
  kCountColumns,
};

enum ProcessColumn {
  kProcessPid,
  kProcessStart,
  kProcessParent,
  kProcessLifetime,
  kProcessCpuTime,
  kProcessName,
  kProcessCommandLine,
  kProcessWaitStatus,
  kProcessIsCommand,
  kProcessIsOnlyAncestor,
  kProcessColumns,
};

std::uint64_t in_microseconds(Nanoseconds time) { return time / kMicrosecond; }

// Writes the tasks that have counts, in an order that packs well, and gives their new ids.
std::vector<TaskId> pack_tasks(const Slice& slice, std::vector<ColumnWriter>& out) {
  std::vector<TaskId> new_ids(slice.tasks.size());
  std::vector<TaskId> used;
  for (const Count& count : slice.counts) {
    if (new_ids.at(count.task) == 0) used.push_back(count.task);
    new_ids[count.task] = 1;
  }
  std::sort(used.begin(), used.end(), [&](TaskId a, TaskId b) {
    return std::tie(slice.tasks[a].pid, slice.tasks[a].tid, a) <
           std::tie(slice.tasks[b].pid, slice.tasks[b].tid, b);
  });
  TaskId next = 0;
  for (const TaskId id : used) {
    new_ids[id] = next++;
    pack_task(slice.tasks[id], out);
  }
  return new_ids;
}

struct OrderedCount {
  std::uint32_t group = 0;
  std::uint64_t place = 0;
  const Count* count = nullptr;
};

// By group, and within each by leaf and callers. Groups are far fewer than counts, so they are
// sorted apart and the counts dealt out to them.
std::vector<OrderedCount> in_stored_order(const std::vector<Count>& counts,
                                          const std::vector<TaskId>& task_ids) {
  using Group = std::tuple<EventId, TaskId, WallTime, std::uint32_t, LabelId>;
  std::vector<Group> groups;
  std::vector<std::uint32_t> group_of;
  group_of.reserve(counts.size());
  IdIndex index;
  for (const Count& count : counts) {
    const WallTime tick = count.time / kTick;
    const std::uint64_t hash =
        mix_hash(mix_hash(mix_hash(tick, count.task), count.cpu) + count.event, count.label);
    group_of.push_back(index.intern(
        groups, Group{count.event, task_ids[count.task], tick, count.cpu, count.label}, hash));
  }
  std::vector<std::uint32_t> sorted(groups.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::sort(sorted,
                    [&](std::uint32_t a, std::uint32_t b) { return groups[a] < groups[b]; });

  std::vector<std::size_t> next(groups.size());
  for (const std::uint32_t group : group_of) ++next[group];
  std::size_t start = 0;
  for (const std::uint32_t group : sorted) start += std::exchange(next[group], start);
  std::vector<OrderedCount> order(counts.size());
  for (std::size_t at = 0; at < counts.size(); ++at) {
    const Count& count = counts[at];
    order[next[group_of[at]]++] = {group_of[at], std::uint64_t{count.leaf} << 32 | count.callers,
                                   &count};
  }
  auto first = order.begin();
  for (const std::uint32_t group : sorted) {
    const auto last = order.begin() + static_cast<std::ptrdiff_t>(next[group]);
    std::ranges::sort(std::exchange(first, last), last, {}, &OrderedCount::place);
  }
  return order;
}

// A weight is stored as its distance from what the previous count's period predicts.
class PeriodGuess {
 public:
  [[nodiscard]] std::uint64_t weight_of(std::uint64_t samples) const { return samples * period_; }
  void learn(const Count& count) {
    if (count.weight != weight_of(count.samples) && count.samples != 0) {
      period_ = count.weight / count.samples;
    }
  }

 private:
  std::uint64_t period_ = 0;
};

}  // namespace

void pack_task(const Task& task, std::vector<ColumnWriter>& out) {
  out[kTaskPid].delta(task.pid);
  out[kTaskTid].difference(task.tid, task.pid);
  out[kTaskStart].delta(in_microseconds(std::max<WallTime>(task.process_start, 0)));
  out[kTaskApplication].number(task.application);
  out[kTaskComm].number(task.comm);
  out[kTaskCgroup].number(task.cgroup);
}

void unpack_tasks(UnpackedChunk& in, const Catalog& catalog, std::vector<Task>& tasks) {
  tasks.clear();
  while (!in[kTaskPid].at_end()) {
    Task& task = tasks.emplace_back();
    task.pid = in[kTaskPid].delta();
    task.tid = in[kTaskTid].difference(task.pid);
    task.process_start = checked_time(in[kTaskStart].delta(), kMicrosecond);
    task.application = checked_id(in[kTaskApplication].number(), catalog.images.size());
    task.comm = checked_id(in[kTaskComm].number(), catalog.strings.size());
    task.cgroup = checked_id(in[kTaskCgroup].number(), catalog.strings.size());
  }
}

std::uint64_t samples_of(const std::vector<Event>& events, const std::vector<Count>& counts) {
  std::uint64_t samples = 0;
  for (const Count& count : counts) {
    if (events.at(count.event).measure.sampled) samples += count.samples;
  }
  return samples;
}

std::string pack_facts(const Slice& slice) {
  std::vector<ColumnWriter> out(kFactColumns);
  for (const WallTime step : slice.steps) out[kStep].delta(step / kTick);
  for (const Loss& loss : slice.losses) {
    out[kLoss].number(static_cast<std::uint64_t>(loss.cause));
    out[kLoss].number(loss.count);
  }
  for (const std::string& notice : slice.notices) out[kNotice].text(notice);
  for (const std::string& event : slice.events) out[kEventName].text(event);
  return pack_chunk(out);
}

void unpack_facts(PackedChunk packed, Slice& slice) {
  UnpackedChunk in(packed, kFactColumns);
  while (!in[kStep].at_end()) slice.steps.push_back(checked_time(in[kStep].delta(), kTick));
  if (!std::is_sorted(slice.steps.begin(), slice.steps.end())) throw BadChunk("steps out of order");
  while (!in[kLoss].at_end()) {
    slice.losses.push_back({static_cast<LossCause>(in[kLoss].number()), in[kLoss].number()});
  }
  while (!in[kNotice].at_end()) slice.notices.emplace_back(in[kNotice].text());
  while (!in[kEventName].at_end()) slice.events.emplace_back(in[kEventName].text());
}

PackedCounts pack_counts(const Slice& slice) {
  std::vector<ColumnWriter> out(kCountColumns);
  const std::vector<TaskId> task_ids = pack_tasks(slice, out);
  const std::vector<OrderedCount> order = in_stored_order(slice.counts, task_ids);
  const auto any = [&](auto field) {
    return std::ranges::any_of(slice.counts, [&](const Count& c) { return c.*field != 0; });
  };
  const bool has_callers = any(&Count::callers);
  const bool has_longest = any(&Count::longest);

  std::vector<ColumnWriter> callers(1);
  PeriodGuess guess;
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    last = std::find_if(first, order.end(),
                        [&](const OrderedCount& other) { return other.group != first->group; });
    const Count& head = *first->count;
    out[kGroupEvent].number(head.event);
    out[kGroupTask].delta(task_ids[head.task]);
    out[kGroupTick].delta(head.time / kTick);
    out[kGroupCpu].number(std::uint32_t{head.cpu + 1});
    out[kGroupLabel].number(head.label);
    out[kGroupSize].number(last - first);
    out[kFirstLeaf].number(head.leaf);
    for (auto at = first; at != last; ++at) {
      const Count& count = *at->count;
      if (at != first) out[kLeafStep].number(count.leaf - at[-1].count->leaf);
      out[kSamples].number(count.samples);
      out[kWeightSurprise].difference(count.weight, guess.weight_of(count.samples));
      guess.learn(count);
      if (has_longest) out[kLongest].number(count.longest);
      if (has_callers) callers[0].number(count.callers);
    }
  }
  return {pack_chunk(out), pack_chunk(callers)};
}

void unpack_counts(PackedChunk leaves, PackedChunk callers, const Catalog& catalog, Slice& slice) {
  UnpackedChunk in(leaves, kCountColumns);
  UnpackedChunk stacks(callers, 1);
  unpack_tasks(in, catalog, slice.tasks);
  slice.counts.clear();
  slice.counts.reserve(in[kSamples].bytes_left());
  const bool has_longest = !in[kLongest].at_end();
  PeriodGuess guess;
  while (!in[kGroupEvent].at_end()) {
    Count count;
    count.event = checked_id(in[kGroupEvent].number(), catalog.events.size());
    count.task = checked_id(in[kGroupTask].delta(), slice.tasks.size());
    count.time = checked_time(in[kGroupTick].delta(), kTick);
    count.cpu = in[kGroupCpu].number() - 1;
    count.label = checked_id(in[kGroupLabel].number(), catalog.labels.size());
    const std::uint64_t size = in[kGroupSize].number();
    for (std::uint64_t i = 0; i < size; ++i) {
      const std::uint64_t leaf =
          i == 0 ? in[kFirstLeaf].number() : count.leaf + in[kLeafStep].number();
      count.leaf = checked_id(leaf, catalog.locations.size());
      count.samples = in[kSamples].number();
      count.weight = in[kWeightSurprise].difference(guess.weight_of(count.samples));
      guess.learn(count);
      if (has_longest) count.longest = in[kLongest].number();
      if (!callers.bytes.empty())
        count.callers = checked_id(stacks[0].number(), catalog.stacks.size());
      slice.counts.push_back(count);
    }
  }
}

std::string pack_processes(const std::vector<Process>& processes) {
  std::vector<const Process*> order(processes.size());
  std::iota(order.begin(), order.end(), processes.data());
  // Stable, as a later record of a process replaces an earlier one.
  std::stable_sort(order.begin(), order.end(),
                   [](const Process* a, const Process* b) { return a->start < b->start; });
  std::vector<ColumnWriter> out(kProcessColumns);
  const bool has_ancestors = std::ranges::any_of(processes, &Process::is_only_ancestor);
  for (const Process* process : order) {
    const std::uint64_t start = in_microseconds(std::max<WallTime>(process->start, 0));
    const std::uint64_t end = std::max(start, in_microseconds(std::max<WallTime>(process->end, 0)));
    out[kProcessPid].delta(process->pid);
    out[kProcessStart].delta(start);
    out[kProcessParent].delta(process->parent_pid);
    out[kProcessLifetime].number(process->end == 0 ? 0 : end - start + 1);
    out[kProcessCpuTime].number(process->cpu_time < 0 ? 0 : in_microseconds(process->cpu_time) + 1);
    out[kProcessName].text(process->name);
    out[kProcessCommandLine].text(process->command_line);
    out[kProcessWaitStatus].number(process->wait_status + 1);
    out[kProcessIsCommand].number(process->is_command ? 1 : 0);
    if (has_ancestors) out[kProcessIsOnlyAncestor].number(process->is_only_ancestor ? 1 : 0);
  }
  return pack_chunk(out);
}

std::vector<Process> unpack_processes(PackedChunk packed) {
  UnpackedChunk in(packed, kProcessColumns);
  std::vector<Process> processes;
  while (!in[kProcessPid].at_end()) {
    Process& process = processes.emplace_back();
    process.pid = in[kProcessPid].delta();
    const std::uint64_t start = in[kProcessStart].delta();
    process.start = checked_time(start, kMicrosecond);
    process.parent_pid = in[kProcessParent].delta();
    if (const std::uint64_t lifetime = in[kProcessLifetime].number()) {
      process.end = checked_time(start + lifetime - 1, kMicrosecond);
    }
    if (const std::uint64_t cpu_time = in[kProcessCpuTime].number()) {
      process.cpu_time = checked_time(cpu_time - 1, kMicrosecond);
    }
    process.name = in[kProcessName].text();
    process.command_line = in[kProcessCommandLine].text();
    if (in[kProcessWaitStatus].at_end()) continue;  // As in format 1.
    process.wait_status = static_cast<int>(in[kProcessWaitStatus].number() & 0x1ffff) - 1;
    process.is_command = in[kProcessIsCommand].number() != 0;
    if (!in[kProcessIsOnlyAncestor].at_end())
      process.is_only_ancestor = in[kProcessIsOnlyAncestor].number() != 0;
  }
  return processes;
}

}  // namespace oprof
