#include "libop/query/segment_copy.h"

#include "libop/model/count_copier.h"
#include "libop/model/steps.h"
#include "libop/store/segment_writer.h"

namespace oprof {
namespace {

Slice outline_of_part(const Slice& whole, TimeRange part) {
  Slice slice{.range = part,
              .losses = whole.losses,
              .notices = whole.notices,
              .busy_time = prorated(whole.busy_time, whole, part),
              .idle_time = prorated(whole.idle_time, whole, part)};
  for (const WallTime start : whole.steps) {
    if (step_at(whole, start).overlaps(part)) slice.steps.push_back(start);
  }
  return slice;
}

}  // namespace

std::optional<SegmentFile> copy_segment(const Selection& selection, const SegmentReader& segment,
                                        const std::vector<TimeRange>& times,
                                        const Recording& recording, const std::string& directory) {
  const Catalog catalog = segment.catalog(true);
  SegmentFilter filter(selection, segment, catalog);
  CatalogBuilder names;
  for (const Event& event : catalog.events) names.event(event);  // Their order is the columns'.
  Slice copy;
  CountTable table(copy.tasks, copy.counts);
  CountCopier copier(catalog, names, table, {});

  ProcessTable processes;
  const std::vector<SliceEntry> entries = segment.slices();
  for (const SliceEntry& entry : entries) processes.add(0, segment.processes(entry.id));

  std::unique_ptr<SegmentWriter> writer;
  Slice source;
  for (const TimeRange time : times) {
    for (const SliceEntry& entry : entries) {
      const TimeRange part = covering_steps(entry.outline, time);
      if (part.empty()) continue;
      copy = outline_of_part(entry.outline, part);
      if (!writer) {
        writer = SegmentWriter::draft(directory, recording, "copy");
        copy.processes = processes.by_start();
        const HostId host = selection.host_of(segment);
        std::erase_if(copy.processes, [&](const Process& process) {
          return !selection.in_chosen_tree(host, process.pid, process.start);
        });
      }
      segment.read_counts(entry.id, catalog, true, source);
      filter.apply(source);
      table.restart();
      copier.use_tasks(source.tasks);
      for (const Count& count : source.counts) {
        if (step_at(entry.outline, count.time).overlaps(part)) copier.add(count);
      }
      writer->append_counts(names.catalog().events, copy);
    }
  }
  if (!writer) return std::nullopt;
  return writer->publish(names.catalog(), Stage::kKept);
}

}  // namespace oprof
