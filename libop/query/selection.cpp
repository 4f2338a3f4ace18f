#include "libop/query/selection.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// An empty list chooses everything.
template <typename Item, typename Matches>
bool chooses(const std::vector<Item>& list, Matches matches) {
  return list.empty() || std::any_of(list.begin(), list.end(), matches);
}

bool chooses_number(const std::vector<std::uint64_t>& list, std::uint64_t number) {
  return chooses(list, [&](std::uint64_t item) { return item == number; });
}

bool chooses_text(const std::vector<std::string>& globs, const std::string& text) {
  return chooses(globs, [&](const std::string& glob) { return glob_matches(glob, text); });
}

// A script that asked for a hardware event finds the timer that stood in for it.
bool is_called(const Event& event, const std::string& name) {
  const std::string wanted = to_lower(name);
  if (wanted == "all" || glob_matches(wanted, to_lower(event.name))) return true;
  const std::vector<std::string> asked = split_list(to_lower(event.requested));
  return std::any_of(asked.begin(), asked.end(), [&](const std::string& spec) {
    return spec == wanted || spec.starts_with(wanted + ":");
  });
}

// A cgroup goes by its path or by any part of it, and holds those below it: "ssh",
// "ssh.service", "/system.slice", or the first digits of a container's id.
bool is_in_cgroup(const std::string& path, const std::string& glob) {
  if (glob_matches(glob, path) || glob_matches(glob + "/*", path)) return true;
  const bool short_id =
      glob.size() >= 12 && glob.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (short_id && path.find(glob) != std::string::npos) return true;
  if (glob.starts_with('/')) return false;
  const std::string enclosed = "/" + path + "/";
  return glob_matches("*/" + glob + "/*", enclosed) ||
         glob_matches("*/" + glob + ".service/*", enclosed);
}

bool same_boot(const Host& a, const Host& b) { return a.name == b.name && a.boot_id == b.boot_id; }

Segments of_hosts(const std::vector<std::string>& hosts, Segments segments) {
  std::erase_if(segments.list, [&](const ListedSegment& segment) {
    return !chooses_text(hosts, segment.recording().host.name);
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
    : specification_(specification),
      time_(time),
      segments_(of_hosts(specification.hosts, std::move(segments))),
      overlaps_(segments_) {
  for (const ListedSegment& segment : segments_.list) {
    if (host_of(segment) == hosts_.size()) hosts_.push_back(segment.recording().host);
  }
  images_ = patterns_for(specification.images);
  libraries_ = patterns_for(specification.library_images);
  excluded_images_ = patterns_for(specification.excluded_images);
  excluded_libraries_ = patterns_for(specification.excluded_library_images);
  if (chooses_trees()) tree_members_ = read_processes().trees_of(specification.trees);
}

std::vector<ImagePattern> Selection::patterns_for(const std::vector<std::string>& typed) {
  std::vector<ImagePattern> patterns(typed.begin(), typed.end());
  for (ImagePattern& pattern : patterns) {
    if (!pattern.needs_to_consider()) continue;
    for (const ListedSegment& segment : segments_.list) {
      read(segment, [&](const SegmentReader& reader) {
        for (const Image& image : reader.images()) pattern.consider(image);
      });
    }
  }
  return patterns;
}

HostId Selection::host_of(const ListedSegment& segment) const {
  const auto same = [&](const Host& host) { return same_boot(host, segment.recording().host); };
  return std::find_if(hosts_.begin(), hosts_.end(), same) - hosts_.begin();
}

bool Selection::needs_threads_or_cpus() const {
  return !specification_.cpus.empty() || !specification_.tgids.empty() ||
         !specification_.tids.empty() || !specification_.trees.empty();
}

bool Selection::chooses_tasks() const {
  const Specification& asked = specification_;
  return !asked.tgids.empty() || !asked.tids.empty() || !asked.comms.empty() ||
         !asked.cgroups.empty() || !asked.images.empty() || !asked.excluded_images.empty() ||
         !asked.library_images.empty();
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
    reading(segment, entry.outline.range,
            [&] { table.add(host_of(segment), reader.processes(entry)); });
  }
}

ProcessTable Selection::read_processes() {
  ProcessTable table;
  for (const ListedSegment& segment : segments_.list) {
    read(segment, [&](const SegmentReader& reader) { add_processes(segment, reader, table); });
  }
  return table;
}

bool Selection::in_chosen_tree(HostId host, std::uint32_t pid, WallTime start) const {
  return chooses_number(specification_.trees, pid) || tree_members_.contains({host, pid, start});
}

bool Selection::chooses_memory(const ProcessMemory& process) const {
  const Image program{.kind = ImageKind::kFile,
                      .path = process.program.empty() ? process.name : process.program};
  const auto matches = [&](const ImagePattern& pattern) { return pattern.matches(program); };
  const auto holds = [&](const std::string& glob) { return is_in_cgroup(process.cgroup, glob); };
  return chooses(images_, matches) && std::ranges::none_of(excluded_images_, matches) &&
         chooses_text(specification_.comms, process.name) &&
         chooses(specification_.cgroups, holds) &&
         chooses_number(specification_.tgids, process.pid) &&
         chooses_number(specification_.tids, process.pid) &&
         in_chosen_tree(process.host, process.pid, process.start);
}

MachineReadings Selection::read_readings(const ListedSegment& segment,
                                         const SegmentReader& reader) {
  MachineReadings readings;
  reading(segment, segment.header().extent.range, [&] { readings = reader.readings(); });
  for (ProcessMemory& process : readings.memory) process.host = host_of(segment);
  std::erase_if(readings.memory, [&](const ProcessMemory& it) { return !chooses_memory(it); });
  // Under a host's first boot, so that what a reboot changed shows as a change.
  const auto host = std::ranges::find(hosts_, segment.recording().host.name, &Host::name);
  for (Tunable& tunable : readings.tunables) tunable.host = host - hosts_.begin();
  return readings;
}

SegmentFilter::SegmentFilter(const Selection& selection, const ListedSegment& segment,
                             const Catalog& catalog)
    : selection_(selection),
      specification_(selection.specification_),
      catalog_(catalog),
      host_(selection.host_of(segment)),
      comms_(catalog.strings.size()),
      cgroups_(catalog.strings.size()) {
  for (const Event& event : catalog.events) {
    events_.push_back(
        event.kind != EventKind::kCpuClock &&
        chooses(specification_.events, [&](const auto& name) { return is_called(event, name); }) &&
        chooses(specification_.counts,
                [&](auto count) { return count == event.count || count == event.frequency_hz; }) &&
        chooses_number(specification_.unit_masks, event.unit_mask));
  }
  for (const Image& image : catalog.images) {
    const auto matches = [&](const ImagePattern& pattern) { return pattern.matches(image); };
    const auto listed = [&](const std::vector<ImagePattern>& patterns) {
      return std::any_of(patterns.begin(), patterns.end(), matches);
    };
    const bool allowed = !listed(selection.excluded_images_);
    images_.push_back({listed(selection.images_), allowed,
                       allowed && chooses(selection.libraries_, matches) &&
                           !listed(selection.excluded_libraries_)});
  }
  any_code_ = specification_.images.empty() && !specification_.own_code_only &&
              std::ranges::all_of(images_, &ImageVerdict::allowed_as_code);
}

bool SegmentFilter::chooses_a_level() const {
  for (EventId id = 0; id < events_.size(); ++id) {
    if (events_[id] && catalog_.events[id].measure.is_level) return true;
  }
  return false;
}

bool SegmentFilter::allows(const Task& task) {
  std::optional<bool>& comm = comms_[task.comm];
  if (!comm) comm = chooses_text(specification_.comms, catalog_.strings[task.comm]);
  std::optional<bool>& cgroup = cgroups_[task.cgroup];
  if (!cgroup) {
    cgroup = chooses(specification_.cgroups, [&](const std::string& glob) {
      return is_in_cgroup(catalog_.strings[task.cgroup], glob);
    });
  }
  return *comm && *cgroup && images_[task.application].allowed_as_application &&
         chooses_number(specification_.tgids, task.pid) &&
         chooses_number(specification_.tids, task.tid) &&
         selection_.in_chosen_tree(host_, task.pid, task.process_start);
}

bool SegmentFilter::chooses_place(const Task& task, std::uint32_t cpu, LocationId leaf) const {
  if (!chooses_number(specification_.cpus, cpu)) return false;
  if (any_code_) return true;
  const ImageId code = catalog_.locations[leaf].image;
  if (!images_[code].allowed_as_code) return false;
  if (specification_.images.empty())
    return !specification_.own_code_only || code == task.application;
  return images_[code].named || (images_[task.application].named && !specification_.own_code_only);
}

bool SegmentFilter::chooses_traced(std::string_view kind, const std::string& name) const {
  for (EventId id = 0; id < events_.size(); ++id) {
    if (events_[id] && catalog_.events[id].name == name) return true;
  }
  return specification_.counts.empty() && specification_.unit_masks.empty() &&
         chooses(specification_.events, [&](const std::string& word) {
           return equals_ignoring_case(word, kind) || is_called({.name = name}, word);
         });
}

void SegmentFilter::apply(Slice& slice) {
  std::vector<bool> tasks(slice.tasks.size());
  for (std::size_t id = 0; id < tasks.size(); ++id) tasks[id] = allows(slice.tasks[id]);
  std::erase_if(slice.counts, [&](const Count& count) {
    return !tasks[count.task] || !chooses_place(slice.tasks[count.task], count.cpu, count.leaf);
  });
}

}  // namespace oprof
