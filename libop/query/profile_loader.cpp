#include "libop/query/profile_loader.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "libop/model/call_labels.h"
#include "libop/model/count_copier.h"
#include "libop/model/steps.h"
#include "libop/query/event_coverage.h"
#include "libop/query/image_forms.h"
#include "libop/query/levels.h"
#include "libop/query/loading.h"
#include "libop/query/long_waits.h"
#include "libop/store/day_summary.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

class Loader {
 public:
  Loader(Selection& selection, const Detail& detail)
      : selection_(selection),
        detail_(detail_to_load(detail, selection.criteria().specification())) {}

  [[nodiscard]] bool may_use_day_summaries() const {
    return sums_will_do() && !detail_.cpu_time && !detail_.memory && !detail_.tunables;
  }

  // False, with nothing added, if its parts must be read.
  bool add(const DaySummary& day) {
    const auto is_repeated = [&](const ListedSegment* part) {
      return selection_.has_repeats(*part);
    };
    if (std::ranges::any_of(day.parts, is_repeated)) return false;
    try {
      return add(day.segment, *day.segment.open());
    } catch (const SegmentGone&) {
      return false;
    } catch (const UnreadableSegment&) {
      return false;
    }
  }

  bool add(const ListedSegment& segment, const SegmentReader& reader) {
    std::vector<SliceEntry> entries = reader.slices(selection_.time());
    std::erase_if(entries, [&](const SliceEntry& entry) {
      return !asks_for_all(entry.outline.events, detail_.only_with);
    });
    if (entries.empty()) return false;
    Catalog catalog = reader.catalog(detail_.stacks);
    const Recording& recording = segment.recording();
    profile_.separation = recording.separation;
    profile_.system_wide |= recording.system_wide;
    if (!recording.command.empty()) {
      profile_.command = recording.command;
      selection_.add_processes(segment, reader, command_processes_);
    }

    SegmentFilter filter(selection_, segment, catalog);
    const std::vector<Event> as_stored = catalog.events;
    prepare(catalog);
    names_.reserve(catalog);
    const HostId host = selection_.host_of(segment);
    CountCopier copier(catalog, names_, table_, {host, detail_.threads});
    const bool has_levels = filter.chooses_a_level();
    if (has_levels && detail_.time_step != 0)
      selection_.add_processes(segment, reader, level_owners_);
    if (detail_.memory || detail_.tunables) add_readings(segment, reader);
    const auto clock_in = [&](const SliceEntry& entry) {
      return detail_.cpu_time ? clock_of(entry.outline, slice_.counts, catalog) : nullptr;
    };
    const auto add_counts = [&](const Event* clock, WallTime slice_end) {
      if (has_levels) start_readings(filter, catalog, segment, slice_end);
      filter.apply(slice_);
      copier.use_tasks(slice_.tasks);
      std::vector<bool> used(as_stored.size());
      auto kept = slice_.counts.begin();
      for (Count count : slice_.counts) {
        if (!detail_.cpus) count.cpu = kAnyCpu;
        const WallTime tick = std::exchange(count.time, step_holding(count.time));
        if (clock != nullptr && same_but_for_rate(catalog.events[count.event], *clock)) {
          add_cpu_time(count, copier);
        }
        if (!filter.chooses_event(count.event)) continue;
        const Labels& labels = catalog.labels[count.label];
        if (count.samples == 0 && !detail_.calls && find_label(labels, kCalleesKey)) continue;
        used[count.event] = true;
        borrow_stack(count, borrowed_[count.label], catalog);
        if (detail_.long_waits) add_if_long_wait(count, tick, catalog, copier);
        if (has_levels && catalog.events[count.event].measure.is_level) {
          if (count.weight == 0 && count.samples == 0) continue;
          levels_.add(copier.with_new_ids(count), host, slice_.tasks[count.task],
                      {tick, slice_end});
        } else {
          *kept++ = count;
        }
      }
      copier.add_all({slice_.counts.begin(), kept});
      for (std::size_t id = 0; id < used.size(); ++id) {
        if (used[id]) note_latest_form(as_stored[id]);
      }
    };

    if (!has_levels && summary_will_do(segment, entries) && reader.read_summary(catalog, slice_)) {
      const Event* clock = clock_in(entries.front());
      for (const SliceEntry& entry : entries)
        add_outline(host, entry, {}, entry.samples, clock != nullptr);
      add_counts(clock, 0);
      return true;
    }
    if (segment.file().stage == Stage::kSummary) return false;
    for (const SliceEntry& entry : entries) {
      const Repeats& repeats = selection_.repeats(segment, entry);
      if (repeats.open_time(entry.outline).empty()) continue;
      const auto read = [&] { reader.read_counts(entry, catalog, detail_.stacks, slice_); };
      if (!selection_.reading(segment, entry.outline.range, read)) continue;
      const Event* clock = clock_in(entry);
      if (has_levels && &entry == entries.data()) {
        carry_levels_in(selection_, segment, reader, catalog, detail_.stacks, entry, slice_);
      }
      const std::size_t stored = slice_.counts.size();
      repeats.remove_from(slice_, entry.outline, catalog);
      keep_time(selection_.time(), entry.outline);
      const bool whole = slice_.counts.size() == stored;
      add_outline(host, entry, repeats,
                  whole ? entry.samples : samples_of(catalog.events, slice_.counts),
                  clock != nullptr);
      add_counts(clock, entry.outline.range.end);
    }
    return true;
  }

  [[nodiscard]] std::vector<TimeRange> margins() const {
    const auto is_off_cpu = [](const std::optional<Event>& event) {
      return event && event->kind == EventKind::kOffCpu;
    };
    if (!detail_.surroundings || !detail_.threads ||
        std::ranges::none_of(latest_forms_, is_off_cpu))
      return {};
    TimeRange loaded;
    for (const auto& [host, own] : profile_.host_coverage) {
      for (const TimeRange range : own.all) loaded = loaded.spanning(range);
    }
    return margins_of(loaded, selection_.time());
  }

  void add_surroundings(Selection& margin, const ListedSegment& segment,
                        const SegmentReader& reader) {
    const HostId host = selection_.host_of(segment);
    const std::vector<SliceEntry> entries = reader.slices(margin.time());
    if (entries.empty() || host == selection_.hosts().size()) return;
    Catalog catalog = reader.catalog(detail_.stacks);
    SegmentFilter filter(margin, segment, catalog);
    prepare(catalog);
    CountCopier copier(catalog, names_, table_, {host, true});
    for (const SliceEntry& entry : entries) {
      const auto read = [&] { reader.read_counts(entry, catalog, detail_.stacks, slice_); };
      if (!margin.reading(segment, entry.outline.range, read)) continue;
      const Event* clock = clock_of(entry.outline, slice_.counts, catalog);
      margin.repeats(segment, entry).remove_from(slice_, entry.outline, catalog);
      keep_time(margin.time(), entry.outline);
      filter.apply(slice_);
      copier.use_tasks(slice_.tasks);
      for (Count count : slice_.counts) {
        const Event& event = catalog.events[count.event];
        count.cpu = kAnyCpu;
        const WallTime tick = std::exchange(count.time, 0);
        if (event.kind == EventKind::kOffCpu) {
          if (detail_.long_waits) add_if_long_wait(count, tick, catalog, copier);
        } else if (clock != nullptr && same_but_for_rate(event, *clock)) {
          count = {.event = count.event, .task = count.task, .weight = count.weight};
        } else {
          continue;
        }
        count = copier.with_new_ids(count);
        count.event = 0;
        surroundings_.add(count);
      }
    }
  }

  Profile finish() && {
    finish_levels();
    finish_readings();
    profile_.long_waits = std::move(long_waits_).finish();
    static_cast<Catalog&>(profile_) = std::move(names_).finish();
    for (Image& image : profile_.images) image = image_forms_.best_form_of(image);
    drop_unused_events();
    profile_.hosts = selection_.hosts();
    join_coverage(profile_);
    settle_processes(profile_, detail_.processes ? selection_.read_processes() : ProcessTable(),
                     selection_.criteria(), detail_);
    add_runs(profile_, command_processes_);
    add_closing_notices(profile_);
    profile_.damage = selection_.damage();
    return std::move(profile_);
  }

 private:
  [[nodiscard]] bool sums_will_do() const {
    return !detail_.stacks && !detail_.threads && !detail_.cpus && detail_.time_step == 0 &&
           detail_.only_with.empty() && !selection_.criteria().needs_threads_or_cpus();
  }

  [[nodiscard]] bool summary_will_do(const ListedSegment& segment,
                                     const std::vector<SliceEntry>& entries) const {
    const auto is_plain = [&](const SliceEntry& it) {
      const bool has_one_clock = it.outline.events == entries.front().outline.events;
      return selection_.repeats(segment, it).empty() && (has_one_clock || !detail_.cpu_time);
    };
    return sums_will_do() && selection_.time().contains(segment.header().extent.range) &&
           std::ranges::all_of(entries, is_plain);
  }

  // A reading replaces the one before, even if the specification chooses none of its counts.
  void start_readings(const SegmentFilter& filter, const Catalog& catalog,
                      const ListedSegment& segment, WallTime slice_end) {
    const HostId host = selection_.host_of(segment);
    for (const Count& count : slice_.counts) {
      const Event& event = catalog.events[count.event];
      if (!event.measure.is_level || !filter.chooses_event(count.event)) continue;
      const Task& task = slice_.tasks[count.task];
      levels_.start(position_of(event), step_holding(count.time), host, task,
                    {count.time, slice_end});
      WallTime& end = level_ends_[{host, task.pid, task.process_start}];
      end = std::max(end, segment.header().extent.range.end);
    }
  }

  void finish_levels() {
    if (detail_.time_step == 0) return levels_.move_to(table_);
    for (auto& [key, end] : level_ends_) {
      const Process* process = level_owners_.find(key);
      if (process != nullptr && process->end != 0) end = process->end;
    }
    add_levels_over_time(levels_, level_ends_, profile_);
  }

  void add_readings(const ListedSegment& segment, const SegmentReader& reader) {
    MachineReadings read = selection_.read_readings(segment, reader);
    if (!detail_.memory) read.memory.clear();
    if (!detail_.tunables) read.tunables.clear();
    const WallTime until = segment.header().extent.range.end;
    memory_listings_.note(selection_.host_of(segment), until);
    for (ProcessMemory& process : read.memory) process.listed_until = until;
    readings_.append(std::move(read));
    // Each segment repeats most of the one before.
    const auto size = [&] { return readings_.memory.size() + readings_.tunables.size(); };
    if (size() < 4 * merged_readings_) return;
    readings_.merge();
    merged_readings_ = size();
  }

  void finish_readings() {
    readings_.merge();
    memory_listings_.end_unlisted(readings_.memory, selection_.hosts());
    readings_.keep_time(selection_.time());
    profile_.memory = std::move(readings_.memory);
    profile_.tunables = std::move(readings_.tunables);
  }

  WallTime step_holding(WallTime time) {
    if (detail_.time_step == 0) return 0;
    if (detail_.step_around == nullptr) return round_down(time, detail_.time_step);
    if (time < step_.begin || time >= step_.end)
      step_ = detail_.step_around(time, detail_.time_step);
    return step_.begin;
  }

  // From here on, an event's id stands for all of its rates.
  void prepare(Catalog& catalog) {
    for (Event& event : catalog.events) event = first_form_of(event);
    for (Image& image : catalog.images) image = image_forms_.first_form_of(image);
    borrowed_.clear();
    for (Labels& labels : catalog.labels) borrowed_.push_back(choose_labels(labels, detail_));
  }

  void add_if_long_wait(Count count, WallTime tick, const Catalog& catalog, CountCopier& copier) {
    if (count.longest < kShortestLongWait || catalog.events[count.event].kind != EventKind::kOffCpu)
      return;
    count.time = tick;
    long_waits_.add(copier.with_new_ids(count),
                    label_value(catalog.labels[count.label], kStateKey) == kRunnableState);
  }

  void add_cpu_time(Count count, CountCopier& copier) {
    count.callers = stack_root(StackEnd::kNotRecorded);
    if (!detail_.stacks) count.leaf = kUnmappedLocation;
    count = copier.with_new_ids(count);
    count.event = 0;
    cpu_time_.add(count);
  }

  void add_outline(HostId host, const SliceEntry& entry, const Repeats& repeats,
                   std::uint64_t samples, bool timed) {
    profile_.recorded_samples += samples;
    add_coverage(profile_, host, entry.outline, selection_.time(), repeats, samples, timed);
  }

  void keep_time(TimeRange time, const Slice& outline) {
    if (time.contains(outline.range)) return;
    std::erase_if(slice_.counts,
                  [&](const Count& count) { return !step_at(outline, count.time).overlaps(time); });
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
    if (!latest) latest = event;
    take_later_form(*latest, std::move(event), detail_, profile_);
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
    for (Count& wait : profile_.long_waits) wait.event = new_ids[wait.event];
    for (Count& level : profile_.earlier_levels) level.event = new_ids[level.event];
  }

  Selection& selection_;
  Detail detail_;
  std::vector<StackId> borrowed_;  // By the labels of the segment in hand.
  Profile profile_;
  ImageForms image_forms_;
  CatalogBuilder names_;
  CountTable table_{profile_.tasks, profile_.counts};
  CountTable cpu_time_{profile_.tasks, profile_.cpu_time};  // Its tasks come from `table_`.
  CountTable surroundings_{profile_.tasks, profile_.surroundings};
  LongWaits long_waits_{selection_.time()};
  LatestLevels levels_{detail_.apart_by_recorder};
  ProcessTable level_owners_;
  ProcessEnds level_ends_;
  MachineReadings readings_;
  std::size_t merged_readings_ = 0;
  ProcessTable command_processes_;
  Listings memory_listings_;
  TimeRange step_;                                  // The last that step_around gave.
  std::vector<std::optional<Event>> latest_forms_;  // By event; empty until it has a count.
  Slice slice_;                                     // Reused for its memory.
};

}  // namespace

Profile load_profile(Selection& selection, const Detail& detail, const SegmentWatcher& watcher,
                     const std::function<Selection(TimeRange)>& select) {
  Loader loader(selection, detail);
  std::map<const ListedSegment*, DaySummary> days;
  if (loader.may_use_day_summaries()) days = find_summaries(selection.segments());
  std::set<const ListedSegment*> summarized;
  selection.for_each_segment(watcher, [&](const ListedSegment& segment) {
    if (const auto day = days.find(&segment); day != days.end() && loader.add(day->second)) {
      summarized.insert(day->second.parts.begin(), day->second.parts.end());
    }
    if (summarized.contains(&segment)) return;
    selection.read(segment, [&](const SegmentReader& reader) { loader.add(segment, reader); });
  });
  for (const TimeRange time : loader.margins()) {
    Selection margin = select(time);
    margin.for_each_segment({}, [&](const ListedSegment& segment) {
      margin.read(segment, [&](const SegmentReader& reader) {
        loader.add_surroundings(margin, segment, reader);
      });
    });
  }
  return std::move(loader).finish();
}

}  // namespace oprof
