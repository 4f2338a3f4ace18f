#include "libop/query/selection.h"

#include <algorithm>

#include "libop/model/machines.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

bool same_boot(const Host& a, const Host& b) { return a.name == b.name && a.boot_id == b.boot_id; }

Segments of_hosts(const Criteria& criteria, Segments segments) {
  std::erase_if(segments.list, [&](const ListedSegment& segment) {
    return !criteria.may_choose(segment.recording().host);
  });
  return segments;
}

}  // namespace

TimeRange in_whole_ticks(TimeRange time) {
  const auto nearest = [](WallTime edge) {
    return edge == TimeRange::always().end ? edge : round_down(edge + kTick / 2, kTick);
  };
  const WallTime begin = nearest(time.begin);
  return {begin, std::max(nearest(time.end), begin + kTick)};
}

Selection::Selection(const Specification& specification, TimeRange time, Segments segments)
    : criteria_(specification),
      time_(time),
      segments_(of_hosts(criteria_, std::move(segments))),
      overlaps_(segments_) {
  std::vector<TimeRange> spans;
  for (const ListedSegment& segment : segments_.list) {
    const HostId host = host_of(segment);
    if (host == hosts_.size()) hosts_.push_back(segment.recording().host);
    spans.resize(hosts_.size());
    spans[host] = spans[host].spanning(segment.header().extent.range);
  }
  tell_machines_apart(hosts_, spans);
  if (criteria_.needs_to_consider_images()) {
    for (const ListedSegment& segment : segments_.list) {
      read(segment, [&](const SegmentReader& reader) { criteria_.consider(reader.images()); });
    }
  }
  if (chooses_trees()) criteria_.find_trees(read_processes());
}

HostId Selection::host_of(const ListedSegment& segment) const {
  const auto same = [&](const Host& host) { return same_boot(host, segment.recording().host); };
  return std::find_if(hosts_.begin(), hosts_.end(), same) - hosts_.begin();
}

void Selection::for_each_segment(const SegmentWatcher& watcher,
                                 const std::function<void(const ListedSegment&)>& visit) const {
  const std::size_t total = segments_.list.size();
  for (std::size_t done = 0; done < total; ++done) {
    if (watcher) watcher(segments_.list[done].file().path, done, total);
    visit(segments_.list[done]);
  }
  if (watcher) watcher({}, total, total);
}

std::uint64_t Selection::count_samples() {
  std::uint64_t samples = 0;
  for (const ListedSegment& segment : segments_.list) {
    read(segment, [&](const SegmentReader& reader) {
      std::optional<Catalog> catalog;
      for (const SliceEntry& entry : reader.slices()) {
        const Repeats& repeated = repeats(segment, entry);
        if (repeated.empty()) samples += entry.samples;
        if (repeated.empty() || repeated.open_time(entry.outline).empty()) continue;
        if (!catalog) catalog = reader.catalog(false);
        Slice slice;
        reader.read_counts(entry, *catalog, false, slice);
        repeated.remove_from(slice, entry.outline, *catalog);
        samples += samples_of(catalog->events, slice.counts);
      }
    });
  }
  return samples;
}

void Selection::add_processes(const ListedSegment& segment, const SegmentReader& reader,
                              ProcessTable& table) {
  // From outside the time asked for, too: a record is written when a process starts or ends.
  for (const SliceEntry& entry : reader.slices()) {
    reading(segment, entry.outline.range, [&] {
      table.add(host_of(segment), segment.header().extent.range.end, reader.processes(entry));
    });
  }
}

ProcessTable Selection::read_processes() {
  ProcessTable table;
  for (const ListedSegment& segment : segments_.list) {
    read(segment, [&](const SegmentReader& reader) { add_processes(segment, reader, table); });
  }
  return table;
}

MachineReadings Selection::read_readings(const ListedSegment& segment,
                                         const SegmentReader& reader) {
  MachineReadings readings;
  reading(segment, segment.header().extent.range, [&] { readings = reader.readings(); });
  for (ProcessMemory& process : readings.memory) process.host = host_of(segment);
  std::erase_if(readings.memory,
                [&](const ProcessMemory& it) { return !criteria_.chooses_memory(it); });
  // Under a host's first boot, so that what a reboot changed shows as a change.
  const HostId machine = hosts_[host_of(segment)].machine;
  for (Tunable& tunable : readings.tunables) tunable.host = machine;
  return readings;
}

SegmentFilter::SegmentFilter(const Selection& selection, const ListedSegment& segment,
                             const Catalog& catalog)
    : CountChooser(selection.criteria(), catalog) {
  use_host(selection.host_of(segment), segment.recording().host.labels);
}

}  // namespace oprof
