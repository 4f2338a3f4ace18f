#include "libop/query/loading.h"

#include <algorithm>
#include <set>

#include "libop/model/call_labels.h"
#include "libop/model/checked_error.h"
#include "libop/model/steps.h"
#include "libop/present/endings.h"
#include "libop/present/heap.h"
#include "libop/present/hosts.h"
#include "libop/query/event_coverage.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// Most slices follow the one before, and then take no room.
void extend(std::vector<TimeRange>& ranges, TimeRange range) {
  if (ranges.empty() || ranges.back().end != range.begin) return ranges.push_back(range);
  ranges.back().end = range.end;
}

struct LostSamples {
  std::uint64_t all = 0;
  std::uint64_t of_other_events = 0;
};

// Other causes leave the weights true: they are no samples, or the next sample made up for them.
LostSamples lost_samples(const Slice& slice) {
  LostSamples lost;
  for (const Loss& loss : slice.losses) {
    const bool harmless =
        loss.cause == LossCause::kTaskRecords || loss.cause == LossCause::kThrottled ||
        loss.cause == LossCause::kTableFull || loss.cause == LossCause::kHeapFrees;
    if (harmless) continue;
    lost.all += loss.count;
    if (is_of_other_events(loss.cause)) lost.of_other_events += loss.count;
  }
  return lost;
}

bool lived_in(const Process& process, TimeRange range) {
  return process.start < range.end && (process.end == 0 || process.end >= range.begin);
}

}  // namespace

bool same_but_for_rate(const Event& a, const Event& b) {
  return a.name == b.name && a.kind == b.kind && a.measure == b.measure &&
         a.unit_mask == b.unit_mask && a.kernel == b.kernel && a.user == b.user;
}

bool is_kept(const Label& label, const Detail& detail) {
  if (label.key == kWakerStackKey || label.key == kCpuHolderKey) return detail.causes;
  // Without its label, the callees' time could not be told from the rest, and left out.
  if (is_call_key(label.key) && label.key != kCalleesKey) return detail.calls;
  if (label.key == kErrorKindKey)
    return detail.label == kErrorRemarkKey || detail.label == label.key;
  if (label.key.starts_with(kErrorRemarkKey)) return detail.label == kErrorRemarkKey;
  return label.key != kObjectKey || detail.objects;
}

// A borrowed stack is right in sums, but its function may never have used that very object.
StackId choose_labels(Labels& labels, const Detail& detail) {
  const Label* found = find_label(labels, kBorrowedStackKey);
  const StackId borrowed =
      found != nullptr && detail.stacks && !detail.exact_objects ? found->stack : 0;
  std::erase_if(labels, [&](const Label& label) {
    return label.key == kBorrowedStackKey || !is_kept(label, detail);
  });
  if (borrowed < kStackRoots) return 0;
  for (Label& label : labels) {
    if (label.key == kObjectKey) label.text = kOtherValue;
  }
  return borrowed;
}

void borrow_stack(Count& count, StackId borrowed, const Catalog& catalog) {
  if (borrowed == 0) return;
  count.leaf = catalog.stacks[borrowed].location;
  count.callers = catalog.stacks[borrowed].parent;
}

Detail detail_to_load(Detail detail, const Specification& specification) {
  detail.exact_objects |=
      std::ranges::count(specification.labels, kObjectKey, &LabelChoice::key) != 0;
  return detail;
}

bool keeps_more_labels(const Detail& detail) {
  return detail.objects || detail.causes || detail.calls || detail.label == kErrorRemarkKey ||
         detail.label == kErrorKindKey;
}

std::vector<TimeRange> margins_of(TimeRange loaded, TimeRange asked) {
  std::vector<TimeRange> ranges;
  if (loaded.begin <= asked.begin)
    ranges.push_back({loaded.begin - kSurroundingTime, loaded.begin});
  if (loaded.end >= asked.end) ranges.push_back({loaded.end, loaded.end + kSurroundingTime});
  return ranges;
}

std::vector<TimeRange> join_ranges(std::vector<TimeRange> ranges) {
  std::sort(ranges.begin(), ranges.end(),
            [](TimeRange a, TimeRange b) { return a.begin < b.begin; });
  std::vector<TimeRange> joined;
  for (const TimeRange range : ranges) {
    if (joined.empty() || range.begin >= joined.back().end + kTick) joined.push_back(range);
    joined.back() = joined.back().spanning(range);
  }
  return joined;
}

void add_coverage(Profile& profile, HostId host, const Slice& slice, TimeRange time,
                  const Repeats& repeats, std::uint64_t samples, bool timed) {
  const TimeRange covered = covering_steps(slice, time);
  for (TimeRange part : repeats.new_time(slice)) {
    part = part.within(covered);
    if (part.empty()) continue;
    HostCoverage& own = profile.host_coverage[host];
    extend(own.all, part);
    extend(own.by_events[slice.events], part);
    if (timed) extend(own.timed, part);
    profile.busy_time += prorated(slice.busy_time, slice, part);
    profile.idle_time += prorated(slice.idle_time, slice, part);
  }
  // Every part of a slice has all of its losses.
  if (repeats.empty() && !slice.losses.empty()) {
    for (const Loss& loss : slice.losses) add_loss(profile.losses, loss);
    const auto share = [&](std::uint64_t lost) {
      return static_cast<std::uint64_t>(prorated(static_cast<Nanoseconds>(lost), slice, covered));
    };
    if (const LostSamples lost = lost_samples(slice); lost.all != 0) {
      profile.lossy_ranges.push_back(
          {covered, share(lost.all), samples, share(lost.of_other_events)});
    }
  }
  for (const std::string& notice : slice.notices) add_notice(profile.notices, notice);
  for (const WallTime start : slice.steps) {
    const TimeRange step = step_at(slice, start);
    if (step.length() > kTick && step.overlaps(covered))
      profile.coarsest_step = std::max(profile.coarsest_step, kMinute);
  }
}

void add_closing_notices(Profile& profile) {
  note_partial_events(profile);
  note_shared_names(profile);
  for (const std::string& notice : unsure_notices(profile)) add_notice(profile.notices, notice);
}

void join_coverage(Profile& profile) {
  std::vector<TimeRange> all;
  std::vector<TimeRange> timed;
  for (auto& [host, own] : profile.host_coverage) {
    own.all = join_ranges(std::move(own.all));
    own.timed = join_ranges(std::move(own.timed));
    all.insert(all.end(), own.all.begin(), own.all.end());
    timed.insert(timed.end(), own.timed.begin(), own.timed.end());
  }
  profile.coverage = join_ranges(std::move(all));
  profile.timed_coverage = join_ranges(std::move(timed));
  std::ranges::sort(profile.lossy_ranges, {}, [](const auto& it) { return it.range.begin; });
}

void settle_processes(Profile& profile, const ProcessTable& all, const Criteria& criteria,
                      const Detail& detail) {
  profile.processes = all.by_start();
  std::erase_if(profile.processes, [&](const Process& process) {
    return !criteria.in_chosen_tree(process.host, process.pid, process.start);
  });
  if (!detail.apart_by_recorder) join_processes_across_restarts(profile);
  if (profile.processes.empty()) return;
  all.listings().end_unlisted(profile.processes, profile.hosts);
  const TimeRange range = profile.range();
  const bool only_sampled = detail.threads && criteria.chooses_tasks();
  std::set<ProcessKey> sampled;
  for (const Task& task : profile.tasks) sampled.emplace(task.host, task.pid, task.process_start);
  std::erase_if(profile.processes, [&](const Process& process) {
    const bool needs_samples = only_sampled || (detail.threads && process.is_only_ancestor);
    return (needs_samples && !sampled.contains(key_of(process))) || !lived_in(process, range);
  });
}

bool is_an_answer(const Profile& profile, const Detail& detail) {
  const bool has_others =
      !profile.processes.empty() || !profile.memory.empty() || !profile.tunables.empty();
  return !profile.counts.empty() || (detail.may_lack_counts && has_others) ||
         std::ranges::any_of(profile.events, [](const Event& it) { return it.measure.is_level; });
}

void add_runs(Profile& profile, const ProcessTable& of_commands) {
  for (Process& process : of_commands.by_start()) {
    if (!lived_in(process, profile.range())) continue;
    if (process.is_command) {
      profile.runs.push_back(std::move(process));
    } else if (has_crashed(process)) {
      profile.crashes.push_back(std::move(process));
    }
  }
  for (const std::string& failure : failures_of(profile)) add_notice(profile.notices, failure);
}

}  // namespace oprof
