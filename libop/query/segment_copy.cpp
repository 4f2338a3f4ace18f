#include "libop/query/segment_copy.h"

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/model/count_copier.h"
#include "libop/model/steps.h"
#include "libop/query/image_forms.h"
#include "libop/query/levels.h"
#include "libop/query/profile_loader.h"
#include "libop/query/trace_copier.h"
#include "libop/store/segment_writer.h"
#include "libop/store/trace_codec.h"
#include "libop/store/trace_packer.h"

namespace oprof {
namespace {

// A process's record is that of its last exec, which may be of a program that was not chosen.
bool still_runs(const Process& process, const Task& task, const Catalog& catalog) {
  return catalog.strings[task.comm] == process.name ||
         base_name(catalog.images[task.application].path).starts_with(process.name);
}

}  // namespace

SegmentCopier::SegmentCopier(Selection& selection, Options options)
    : selection_(selection), options_(std::move(options)) {
  if (selection.criteria().chooses_tasks() || selection.chooses_trees()) choose_processes();
}

void SegmentCopier::choose_processes() {
  const ProcessTable all = selection_.read_processes();
  std::map<ProcessKey, bool>& chosen = processes_.emplace();
  if (selection_.criteria().chooses_tasks()) {
    const Profile profile =
        load_profile(selection_, {.threads = true, .cpu_time = true, .apart_by_recorder = true});
    for (const Task& task : profile.tasks) {
      const ProcessKey key{task.host, task.pid, task.process_start};
      const Process* process = all.find(key);
      if (process != nullptr) chosen[key] |= still_runs(*process, task, profile);
    }
  } else {
    for (const Process& process : all.by_start()) {
      if (selection_.criteria().in_chosen_tree(process.host, process.pid, process.start)) {
        chosen[key_of(process)] = true;
      }
    }
  }
  root_is_chosen_ = false;
  for (const auto& [key, with_command_line] : std::map(chosen)) {
    const Process* parent = all.parent_of(*all.find(key));
    root_is_chosen_ |= with_command_line && parent == nullptr;
    while (parent != nullptr && chosen.try_emplace(key_of(*parent), false).second) {
      ancestors_.insert(key_of(*parent));
      parent = all.parent_of(*parent);
    }
  }
}

std::vector<Process> SegmentCopier::processes_to_copy(const ListedSegment& segment,
                                                      const SegmentReader& reader) {
  ProcessTable table;
  selection_.add_processes(segment, reader, table);
  std::vector<Process> processes = table.by_start();
  const TimeRange time = selection_.time();
  std::erase_if(processes, [&](const Process& process) {
    return process.start >= time.end || (processes_ && !processes_->contains(key_of(process)));
  });
  for (Process& process : processes) {
    process.is_only_ancestor |= ancestors_.contains(key_of(process));
    // One that had ended by then may still be the parent of one that had not.
    const bool ended_before = process.end != 0 && process.end < time.begin;
    if (ended_before || (processes_ && !processes_->at(key_of(process)))) {
      process.command_line.clear();
    }
  }
  return processes;
}

Recording SegmentCopier::recording_to_copy(const ListedSegment& segment) const {
  Recording recording = segment.recording();
  recording.expires = false;
  recording.selection = trim(recording.selection + " " + options_.narrowing);
  if (processes_ && (recording.system_wide || !root_is_chosen_)) recording.command.clear();
  return recording;
}

MachineReadings SegmentCopier::readings_to_copy(const ListedSegment& segment,
                                                const SegmentReader& reader) {
  MachineReadings readings = selection_.read_readings(segment, reader);
  readings.merge();
  readings.keep_time(selection_.time());
  if (selection_.criteria().chooses_tasks_by_counts()) {
    std::erase_if(readings.memory, [&](const ProcessMemory& memory) {
      const auto process = processes_->find({memory.host, memory.pid, memory.start});
      return process == processes_->end() || !process->second;
    });
  }
  return readings;
}

void SegmentCopier::copy_trace(Selection& from, const ListedSegment& segment,
                               const SegmentReader& reader, const Catalog& catalog,
                               CatalogBuilder& names, SegmentWriter& writer) {
  const TimeRange time = selection_.time();
  TraceCopier copier(from, segment, catalog, names, time);
  // Several inputs may hold one later segment, and readers know repeats only between segments.
  const auto is_new = [&](const TraceEvent& event, const Task& task) {
    return &from == &selection_ ||
           later_events_.emplace(event.begin, event.duration, task.tid, event.kind).second;
  };
  TracePacker packer;
  for (const TracePart& part : reader.trace_parts(catalog)) {
    TracePart copy{.range = part.range.within(time)};
    std::vector<Count> no_counts;
    CountTable tasks(copy.tasks, no_counts);
    for (const TraceBlock& block : part.blocks) {
      if (!block.begins.overlaps(time)) continue;
      from.reading(segment, block.begins, [&] {
        const auto cursor = reader.open_trace_block(part, block, catalog);
        for (TraceEvent event; reader.next_in_trace(*cursor, event);) {
          if (copier.copy(event, part, tasks) && is_new(event, copy.tasks[event.task]))
            packer.add(event);
        }
      });
    }
    copy.blocks = packer.take().blocks;
    for (const TraceGap& gap : part.gaps) {
      if (gap.range.overlaps(time)) copy.gaps.push_back(gap);
    }
    if (!copy.range.empty() || !copy.blocks.empty()) writer.append_trace(copy);
  }
}

// Into the copy of the segment in which the selected time ends.
void SegmentCopier::copy_later_traces(const ListedSegment& last, CatalogBuilder& names,
                                      SegmentWriter& writer) {
  const WallTime end = selection_.time().end;
  if (options_.later_traces == nullptr || last.header().extent.range.end < end) return;
  Selection& later = *options_.later_traces;
  later_events_.clear();
  for (const ListedSegment& segment : later.segments()) {
    if (segment.recording().id != last.recording().id || segment.header().extent.range.begin < end)
      continue;
    later.read(segment, [&](const SegmentReader& reader) {
      Catalog catalog = reader.catalog(true);
      if (options_.forget_owners) forget_owners(catalog.images);
      copy_trace(later, segment, reader, catalog, names, writer);
    });
  }
}

std::optional<SegmentFile> SegmentCopier::copy(const ListedSegment& segment,
                                               const std::string& directory) {
  std::unique_ptr<SegmentWriter> writer;
  CatalogBuilder names;
  selection_.read(segment, [&](const SegmentReader& reader) {
    Catalog catalog = reader.catalog(true);
    if (options_.forget_owners) forget_owners(catalog.images);
    SegmentFilter filter(selection_, segment, catalog);
    // Their order is the columns'. A timer without its counts would say that nothing ran.
    for (EventId id = 0; id < catalog.events.size(); ++id) {
      if (catalog.events[id].kind != EventKind::kTimer || filter.chooses_event(id))
        names.event(catalog.events[id]);
    }
    LevelPlaceholders placeholders;
    Slice source;
    Slice copy;
    CountTable table(copy.tasks, copy.counts);
    CountCopier copier(catalog, names, table, {});
    for (const SliceEntry& entry : reader.slices(selection_.time())) {
      // Whole slices are copied, and whoever reads the copies leaves out what they repeat.
      if (selection_.repeats(segment, entry).open_time(entry.outline).empty()) continue;
      const auto read = [&] { reader.read_counts(entry, catalog, true, source); };
      if (!selection_.reading(segment, entry.outline.range, read)) continue;
      const TimeRange part = covering_steps(entry.outline, selection_.time());
      copy = outline_of_part(entry.outline, part);
      copy.losses = entry.outline.losses;
      if (!writer) {
        copy.processes = processes_to_copy(segment, reader);
        const auto origin = origins_.try_emplace(origin_of(segment), random_hex(kSegmentIdBytes));
        writer = SegmentWriter::draft(directory, recording_to_copy(segment), "copy",
                                      origin.first->second);
        writer->append_readings(readings_to_copy(segment, reader));
        if (filter.chooses_a_level()) {
          carry_levels_in(selection_, segment, reader, catalog, true, entry, source);
        }
      }
      placeholders.note_readings(source, catalog);
      filter.apply(source);
      placeholders.add_to(source, catalog);
      table.restart();
      copier.use_tasks(source.tasks);
      for (const Count& count : source.counts) {
        const bool wanted = filter.chooses_event(count.event) ||
                            catalog.events[count.event].kind == EventKind::kCpuClock;
        if (wanted && step_at(entry.outline, count.time).overlaps(part)) copier.add(count);
      }
      writer->append_counts(names.catalog().events, copy, entry.commits);
    }
    if (writer) copy_trace(selection_, segment, reader, catalog, names, *writer);
  });
  if (!writer) return std::nullopt;
  copy_later_traces(segment, names, *writer);
  return writer->publish(names.catalog(), Stage::kKept);
}

}  // namespace oprof
