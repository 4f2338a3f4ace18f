#include "daemon/collector/flight_recorder.h"

#include <algorithm>

#include "libop/base/error.h"
#include "libop/model/steps.h"
#include "libop/store/segment_writer.h"
#include "libop/store/trace_codec.h"
#include "libop/store/trace_packer.h"

namespace oprof {
namespace {

void grow_catalog(Catalog& catalog, const CatalogGrowth& growth) {
  const auto append = [](auto& rows, const auto& more) {
    rows.insert(rows.end(), more.begin(), more.end());
  };
  catalog.events = growth.events;
  catalog.images = growth.images;
  append(catalog.strings, growth.strings);
  append(catalog.labels, growth.labels);
  append(catalog.symbols, growth.symbols);
  append(catalog.locations, growth.locations);
  append(catalog.stacks, growth.stacks);
  for (const auto& [location, symbol] : growth.late_names)
    catalog.locations[location].symbol = symbol;
}

Slice slice_within(Slice slice, TimeRange time) {
  const TimeRange part = slice.range.within(time);
  slice.busy_time = prorated(slice.busy_time, slice, part);
  slice.idle_time = prorated(slice.idle_time, slice, part);
  slice.range = part;
  std::erase_if(slice.counts, [&](const Count& count) {
    return !time.overlaps({count.time, count.time + kTick});
  });
  return slice;
}

TracePart trace_within(TracePart part, const Catalog& catalog, TimeRange time) {
  if (time.contains(part.range)) return part;
  TracePacker packer;
  for (const TraceBlock& block : part.blocks) {
    if (block.begins.end + block.longest <= time.begin || block.begins.begin > time.end) continue;
    TraceBlockCursor cursor(bytes_of(block.packed), catalog, part.tasks.size());
    for (TraceEvent event; cursor.next(event);) {
      if (event.end() >= time.begin && event.end() <= time.end) packer.add(event);
    }
  }
  part.blocks = packer.take().blocks;
  part.range = part.range.within(time);
  std::erase_if(part.gaps, [&](const TraceGap& gap) { return !gap.range.overlaps(time); });
  return part;
}

}  // namespace

void FlightRecorder::keep(Commit& commit, std::uint64_t number) {
  if (!names_) names_ = std::make_shared<Names>();
  grow_catalog(names_->catalog, commit.growth);
  if (!commit.trace) return;
  Kept& kept = kept_.emplace_back(Kept{names_, number, commit.slices, std::move(*commit.trace)});
  commit.trace.reset();
  going_on_ = std::move(commit.going_on);
  for (Slice& slice : kept.slices) {
    for (Process& process : std::exchange(slice.processes, {})) {
      const std::pair key(process.pid, process.start);
      names_->processes[key] = std::move(process);
    }
  }
  for (const TraceBlock& block : kept.trace.blocks) kept.bytes += block.packed.size();
  bytes_ += kept.bytes;

  // A snapshot may have been asked for at any time in this commit.
  const WallTime begin = kept.trace.range.begin - settings_.window;
  while (kept_.size() > 1 && (kept_.front().trace.range.end <= begin || bytes_ > settings_.limit)) {
    bytes_ -= kept_.front().bytes;
    kept_.pop_front();
  }
  std::erase_if(names_->processes,
                [&](const auto& it) { return it.second.end != 0 && it.second.end < begin; });
}

void FlightRecorder::save(const std::string& directory, Recording recording, WallTime until) const {
  if (kept_.empty()) throw Error("nothing has been traced yet", "run `opcontrol --start` first");
  recording.expires = false;
  until = std::min(until, kept_.back().trace.range.end);
  const TimeRange time{round_down(until - settings_.window, kTick), until};
  for (auto kept = kept_.begin(); kept != kept_.end();) {
    const Names& names = *kept->names;
    std::vector<Process> processes;
    processes.reserve(names.processes.size());
    for (const auto& [key, process] : names.processes) processes.push_back(process);
    std::unique_ptr<SegmentWriter> writer;
    for (; kept != kept_.end() && kept->names.get() == &names; ++kept) {
      if (!kept->trace.range.overlaps(time)) continue;
      if (!writer) writer = SegmentWriter::draft(directory, recording, "snapshot");
      for (std::size_t at = 0; at < kept->slices.size(); ++at) {
        if (!kept->slices[at].range.overlaps(time)) continue;
        Slice slice = slice_within(kept->slices[at], time);
        slice.processes = std::exchange(processes, {});
        writer->append_counts(names.catalog.events, slice, {kept->number + at, kept->number + at});
      }
      TracePart part = trace_within(kept->trace, names.catalog, time);
      if (kept + 1 == kept_.end()) {
        part.blocks.insert(part.blocks.end(), going_on_.begin(), going_on_.end());
      }
      writer->append_trace(part);
    }
    if (writer) writer->publish(names.catalog, Stage::kKept);
  }
}

}  // namespace oprof
