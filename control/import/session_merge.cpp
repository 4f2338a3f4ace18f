#include "control/import/session_merge.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "daemon/directory/access.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/image/content_id.h"
#include "libop/model/steps.h"
#include "libop/query/segment_copy.h"

namespace oprof {
namespace {

std::vector<TimeRange> without(const std::vector<TimeRange>& ranges, TimeRange hole) {
  std::vector<TimeRange> rest;
  for (const TimeRange range : ranges) {
    for (const TimeRange side : {TimeRange{0, hole.begin}, {hole.end, TimeRange::always().end}}) {
      if (range.overlaps(side)) rest.push_back(range.within(side));
    }
  }
  return rest;
}

Error overlap_error(TimeRange when, std::string_view how) {
  return Error(fmt::format("the session already holds samples of this recording from {}, {}; "
                           "some would be counted twice",
                           format_time(when.begin), how),
               "import it into another --session-dir");
}

// Moves each file, and gives it the group of its new directory.
void move_files(const std::string& from, const std::string& to) {
  struct stat directory {};
  ::stat(to.c_str(), &directory);
  for (const std::string& name : list_directory(from)) {
    const std::string target = fmt::format("{}/{}", to, name);
    if (::rename(fmt::format("{}/{}", from, name).c_str(), target.c_str()) != 0) {
      const int errnum = errno;
      throw os_error("cannot write " + target, errnum);
    }
    std::ignore = ::chown(target.c_str(), -1, directory.st_gid);
  }
  sync_directory(to);
}

}  // namespace

SessionMerge::SessionMerge(SessionPaths session)
    : session_(std::move(session)),
      staging_(session_.directory),
      staged_{staging_.path() + "/new"} {
  make_directories(staged_.current());
  make_directories(staged_.images());
  for (const auto& segment : open_segments(session_.current())) remember(*segment);
}

SessionMerge::Added SessionMerge::add(Segments segments,
                                      const std::vector<std::string>& image_directories) {
  const Specification anything;
  const Selection selection(anything, TimeRange::always(), std::move(segments));
  Added added;
  std::vector<SegmentFile> copies;
  for (const auto& segment : selection.segments()) {
    Recording recording = segment->recording();
    recording.expires = false;
    added.some_known |= holds_recording(recording.id);
    const auto copy =
        copy_segment(selection, *segment, missing_times(*segment), recording, staged_.current());
    if (copy) copies.push_back(*copy);
  }
  // Only now: one recording's own slices may overlap, where the clock was stepped back.
  for (const SegmentFile& file : copies) {
    const SegmentReader copy(file);
    remember(copy);
    stage_images(copy.images(), image_directories);
    added.anything = true;
    system_wide_ |= copy.recording().system_wide;
    for (const SliceEntry& entry : copy.slices()) added.samples += entry.samples;
  }
  return added;
}

void SessionMerge::commit() {
  for (const std::string& directory : {session_.samples(), session_.images()}) {
    system_wide_ ? make_restricted_directory(directory, access_group())
                 : make_directories(directory);
  }
  make_profile_directory(session_.current());
  move_files(staged_.images(), session_.images());
  move_files(staged_.current(), session_.current());
}

void SessionMerge::remember(const SegmentReader& segment) {
  const Recording& recording = segment.recording();
  std::vector<Held>& held = known_[recording.id];
  for (const SliceEntry& entry : segment.slices()) {
    const TimeRange range = entry.outline.range;
    if (held.empty() || held.back().range.end != range.begin ||
        held.back().selection != recording.selection) {
      held.push_back({recording.selection, range});
    }
    held.back().range.end = range.end;
  }
}

std::vector<TimeRange> SessionMerge::missing_times(const SegmentReader& segment) const {
  std::vector<TimeRange> missing = {TimeRange::always()};
  const auto found = known_.find(segment.recording().id);
  if (found == known_.end()) return missing;
  const std::vector<SliceEntry> entries = segment.slices();
  for (const Held& held : found->second) {
    const bool holds_all =
        held.selection.empty() || held.selection == segment.recording().selection;
    if (holds_all) missing = without(missing, held.range);
  }
  for (const TimeRange time : missing) {
    for (const SliceEntry& entry : entries) {
      const TimeRange part = covering_steps(entry.outline, time);
      for (const Held& held : found->second) {
        if (part.empty() || !held.range.overlaps(part)) continue;
        throw overlap_error(held.range, held.selection.empty()
                                            ? "at a finer resolution"
                                            : "chosen by \"" + held.selection + "\"");
      }
    }
  }
  return missing;
}

void SessionMerge::stage_images(const std::vector<Image>& images,
                                const std::vector<std::string>& directories) {
  std::set<std::string> wanted;
  for (const Image& image : images) wanted.insert({image.content_id, image.build_id});
  for (const std::string& directory : directories) {
    for (const std::string& name : list_directory(directory)) {
      const std::string id = name.substr(0, name.find('.'));
      const std::string source = fmt::format("{}/{}", directory, name);
      const std::string staged = fmt::format("{}/{}", staged_.images(), name);
      const bool is_binary = id == name;
      // Debug files may be shared, and named for none of the images.
      if (id.empty() || (is_binary && !wanted.contains(id)) || path_exists(staged) ||
          path_exists(fmt::format("{}/{}", session_.images(), name))) {
        continue;
      }
      const UniqueFd file = open_regular_file(source);
      if (!file) continue;
      const auto has_id = [&](const Image& image) { return image.content_id == id; };
      if (is_binary && std::any_of(images.begin(), images.end(), has_id) &&
          content_id_of_file(file.get()) != id) {
        throw Error(source + " is damaged: it is not the binary that was sampled",
                    "copy the archive again, or remove that file from it");
      }
      copy_file(source, staged);
    }
  }
}

}  // namespace oprof
