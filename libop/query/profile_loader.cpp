#include "libop/query/profile_loader.h"

#include <algorithm>
#include <numeric>

#include "libop/model/count_copier.h"
#include "libop/model/steps.h"

namespace oprof {
namespace {

bool same_but_for_rate(const Event& a, const Event& b) {
  return a.name == b.name && a.kind == b.kind && a.unit_mask == b.unit_mask &&
         a.kernel == b.kernel && a.user == b.user;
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

class Loader {
 public:
  Loader(const Selection& selection, const Detail& detail)
      : selection_(selection), detail_(detail) {}

  void add(const SegmentReader& segment) {
    const std::vector<SliceEntry> entries = segment.slices(selection_.time());
    if (entries.empty()) return;
    const Recording& recording = segment.recording();
    profile_.separation = recording.separation;
    profile_.system_wide |= recording.system_wide;
    if (!recording.command.empty()) profile_.command = recording.command;
    for (const SliceEntry& entry : entries) add_outline(entry.outline);

    Catalog catalog = segment.catalog(detail_.stacks);
    SegmentFilter filter(selection_, segment, catalog);
    const std::vector<Event> as_stored = catalog.events;
    // From here on, an event's id stands for all of its rates.
    for (Event& event : catalog.events) event = first_form_of(event);
    CountCopier copier(catalog, names_, table_, {selection_.host_of(segment), detail_.threads});
    const auto add_counts = [&] {
      filter.apply(slice_);
      copier.use_tasks(slice_.tasks);
      std::vector<bool> used(as_stored.size());
      for (Count& count : slice_.counts) {
        used[count.event] = true;
        if (!detail_.cpus) count.cpu = kAnyCpu;
        count.time = detail_.time_step == 0 ? 0 : round_down(count.time, detail_.time_step);
      }
      copier.add_all(slice_.counts);
      for (std::size_t id = 0; id < used.size(); ++id) {
        if (used[id]) note_latest_form(as_stored[id]);
      }
    };

    if (summary_will_do(segment) && segment.read_summary(catalog, slice_)) {
      for (const SliceEntry& entry : entries) profile_.recorded_samples += entry.samples;
      return add_counts();
    }
    for (const SliceEntry& entry : entries) {
      segment.read_counts(entry.id, catalog, detail_.stacks, slice_);
      keep_time_asked_for(entry, catalog);
      add_counts();
    }
  }

  Profile finish() && {
    static_cast<Catalog&>(profile_) = std::move(names_).finish();
    drop_unused_events();
    profile_.hosts = selection_.hosts();
    profile_.coverage = join_ranges(std::move(profile_.coverage));
    if (detail_.processes) add_processes();
    return std::move(profile_);
  }

 private:
  [[nodiscard]] bool summary_will_do(const SegmentReader& segment) const {
    return !detail_.stacks && !detail_.threads && !detail_.cpus && detail_.time_step == 0 &&
           !selection_.needs_threads_or_cpus() && selection_.time().contains(segment.file().range);
  }

  void add_outline(const Slice& slice) {
    const TimeRange covered = covering_steps(slice, selection_.time());
    profile_.coverage.push_back(covered);
    profile_.busy_time += prorated(slice.busy_time, slice, covered);
    profile_.idle_time += prorated(slice.idle_time, slice, covered);
    for (const Loss& loss : slice.losses) add_loss(profile_.losses, loss);
    for (const std::string& notice : slice.notices) add_notice(profile_.notices, notice);
    for (const WallTime start : slice.steps) {
      const TimeRange step = step_at(slice, start);
      if (step.length() > kTick && step.overlaps(covered)) profile_.coarsest_step = kMinute;
    }
  }

  void keep_time_asked_for(const SliceEntry& entry, const Catalog& catalog) {
    if (selection_.time().contains(entry.outline.range)) {
      profile_.recorded_samples += entry.samples;
      return;
    }
    std::erase_if(slice_.counts, [&](const Count& count) {
      return !step_at(entry.outline, count.time).overlaps(selection_.time());
    });
    for (const Count& count : slice_.counts) {
      if (!catalog.events[count.event].measures_waiting())
        profile_.recorded_samples += count.samples;
    }
  }

  [[nodiscard]] std::size_t position_of(const Event& event) const {
    const std::vector<Event>& known = names_.catalog().events;
    const auto same = [&](const Event& other) { return same_but_for_rate(event, other); };
    return std::find_if(known.begin(), known.end(), same) - known.begin();
  }

  Event first_form_of(const Event& event) {
    const std::size_t id = position_of(event);
    if (id == latest_forms_.size()) {
      names_.event(event);
      latest_forms_.emplace_back();
    }
    return names_.catalog().events[id];
  }

  void note_latest_form(Event event) {
    std::optional<Event>& latest = latest_forms_[position_of(event)];
    if (latest) event.stack_depth = std::max(event.stack_depth, latest->stack_depth);
    latest = std::move(event);
  }

  void drop_unused_events() {
    profile_.events.clear();
    std::vector<EventId> new_ids;
    for (const std::optional<Event>& event : latest_forms_) {
      new_ids.push_back(profile_.events.size());
      if (event) profile_.events.push_back(*event);
    }
    if (profile_.events.size() == new_ids.size()) return;
    for (Count& count : profile_.counts) count.event = new_ids[count.event];
  }

  void add_processes() {
    profile_.processes = selection_.read_processes().by_start();
    const TimeRange range = profile_.range();
    const bool only_sampled = detail_.threads && selection_.chooses_tasks();
    std::set<ProcessKey> sampled;
    for (const Task& task : profile_.tasks)
      sampled.emplace(task.host, task.pid, task.process_start);
    std::erase_if(profile_.processes, [&](const Process& process) {
      if (only_sampled && !sampled.contains({process.host, process.pid, process.start}))
        return true;
      return process.start >= range.end || (process.end != 0 && process.end < range.begin) ||
             !selection_.in_chosen_tree(process.host, process.pid, process.start);
    });
  }

  const Selection& selection_;
  Detail detail_;
  Profile profile_;
  CatalogBuilder names_;
  CountTable table_{profile_.tasks, profile_.counts};
  std::vector<std::optional<Event>> latest_forms_;  // By event; empty until it has a count.
  Slice slice_;                                     // Reused for its memory.
};

}  // namespace

Profile load_profile(const Selection& selection, const Detail& detail, Progress* progress) {
  Loader loader(selection, detail);
  std::size_t done = 0;
  for (const auto& segment : selection.segments()) {
    if (progress != nullptr) progress->update(done++, selection.segments().size());
    loader.add(*segment);
  }
  return std::move(loader).finish();
}

}  // namespace oprof
