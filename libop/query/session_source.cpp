#include "libop/query/session_source.h"

#include <fmt/format.h>

#include "libop/base/exit_status.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/improve_names.h"
#include "libop/query/empty_result.h"
#include "libop/query/event_coverage.h"
#include "libop/query/image_forms.h"
#include "libop/query/inputs.h"
#include "libop/query/loading.h"
#include "libop/query/profile_loader.h"
#include "libop/query/segment_copy.h"
#include "libop/query/trace_reader.h"

namespace oprof {
namespace {

void describe_profile(const std::string& directory, StoredProfile& profile) {
  const Specification anything;
  Selection selection(anything, TimeRange::always(), open_segments(directory));
  for (const ListedSegment& segment : selection.segments()) {
    add_notice(profile.hosts, segment.recording().host.name);
    if (!segment.recording().command.empty()) profile.command = segment.recording().command;
    profile.range = profile.range.spanning(segment.header().extent.range);
    profile.bytes += segment.file().bytes();
    selection.read(segment, [&](const SegmentReader& reader) {
      for (const Event& event : reader.events()) {
        if (event.kind != EventKind::kCpuClock) add_notice(profile.events, event.name);
      }
    });
  }
  profile.samples = selection.count_samples();
  profile.damage = selection.damage();
}

// Nothing if it cannot be read; loading says why.
std::optional<SegmentHeader> header_of(const SegmentFile& file) {
  try {
    return SegmentReader(file).header();
  } catch (const UnreadableSegment&) {
    return std::nullopt;
  }
}

ErrorWithStatus nothing_but_damage(const std::vector<Damage>& damage) {
  std::string causes;
  for (const Damage& file : damage) causes += file.cause + "\n";
  return {kExitDamaged, "no sample could be read",
          causes + "restore what is damaged, or move it away"};
}

// A traced event is stored where it ends, which may be long after the selected time.
TimeRange onward_from(TimeRange time) { return {time.begin, TimeRange::always().end}; }

Segments open_traced(const Inputs& inputs, TimeRange time) {
  Segments segments = inputs.open(time);
  std::erase_if(segments.list, [](const ListedSegment& segment) {
    return segment.header().extent.trace_parts == 0;
  });
  return segments;
}

}  // namespace

SessionSource::SessionSource(Specification specification, SourceOptions options)
    : ProfileSource(std::move(specification)),
      options_(std::move(options)),
      inputs_(std::make_unique<Inputs>(specification_, options_)) {}

SessionSource::SessionSource(SessionSource&&) noexcept = default;
SessionSource::~SessionSource() = default;

const std::string& SessionSource::session_directory() const { return inputs_->session_directory(); }

Separation SessionSource::separation() const {
  const std::vector<SegmentFile> files = inputs_->files(in_whole_ticks(specification_.time));
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    if (const auto header = header_of(*file)) return header->recording.separation;
  }
  return {};
}

TimeRange SessionSource::stored_range() const {
  const TimeRange time = in_whole_ticks(specification_.time);
  std::vector<SegmentFile> files = inputs_->files(time);
  // The names bound the times, so with the last file read first, few need reading.
  if (!files.empty()) std::rotate(files.begin(), files.end() - 1, files.end());
  TimeRange stored;
  for (const SegmentFile& file : files) {
    if (stored.contains(file.range)) continue;
    const std::optional<SegmentHeader> header = header_of(file);
    const TimeRange range = (header ? header->extent.range : file.range).within(time);
    if (header || file.range != TimeRange::always()) stored = stored.spanning(range);
  }
  return stored;
}

Profile SessionSource::load(const Detail& detail, TimeRange time) const {
  time = in_whole_ticks(time);
  Profile profile = with_steady_segments([&] {
    const auto select = [&](TimeRange range) {
      return Selection(specification_, range, inputs_->open(range));
    };
    Selection selection = select(time);
    const Readers readers = inputs_->readers(selection.segments());
    const bool trusted = inputs_->is_trusted(selection.segments());
    Profile loaded = load_profile(selection, detail, options_.on_segment, select);
    loaded.readers = readers;
    if (!trusted) forget_owners(loaded.images);
    return loaded;
  });
  if (!is_an_answer(profile, detail)) {
    if (!detail.only_with.empty()) {
      return load(with_more_time(detail), time);
    }
    if (!profile.damage.empty()) throw nothing_but_damage(profile.damage);
    throw explain_empty_result(*inputs_, specification_, time);
  }
  find_files(profile);
  return profile;
}

void SessionSource::find_files(Profile& profile) const {
  profile.image_directories = inputs_->image_directories();
  profile.archive_roots = inputs_->archive_roots();
  for (const std::string& warning :
       improve_names(profile, {profile.image_directories, options_.image_paths, options_.root})) {
    add_notice(profile.notices, warning);
  }
}

TraceReader SessionSource::open_trace() const {
  const TimeRange onward = onward_from(specification_.time);
  TraceReader trace = with_steady_segments([&] {
    Segments segments = open_traced(*inputs_, onward);
    const Readers readers = inputs_->readers(segments.list);
    const bool trusted = inputs_->is_trusted(segments.list);
    TraceReader opened({specification_, onward, std::move(segments)}, specification_.time);
    opened.names_.readers = readers;
    if (!trusted) forget_owners(opened.names_.images);
    return opened;
  });
  find_files(trace.names_);
  trace.name_calls();
  return trace;
}

std::vector<Damage> SessionSource::copy_to(const SessionPaths& session) const {
  const TimeRange time = in_whole_ticks(specification_.time);
  std::vector<SegmentFile> copies;
  return with_steady_segments([&] {
    for (const SegmentFile& copy : std::exchange(copies, {})) copy.remove();
    Selection selection(specification_, time, inputs_->open(time));
    Selection traced(specification_, onward_from(time), open_traced(*inputs_, onward_from(time)));
    const bool trusted =
        inputs_->is_trusted(selection.segments()) && inputs_->is_trusted(traced.segments());
    SegmentCopier copier(selection, {.narrowing = narrowing_words(specification_),
                                     .forget_owners = !trusted,
                                     .later_traces = &traced});
    selection.for_each_segment(options_.on_segment, [&](const ListedSegment& segment) {
      const std::string name(base_name(parent_directory(segment.file().path)));
      make_directories(session.profile(name));
      if (auto copy = copier.copy(segment, session.profile(name))) copies.push_back(*copy);
    });
    std::vector<Damage> damage = selection.damage();
    for (const Damage& file : traced.damage()) add_damage(damage, file);
    return damage;
  });
}

std::vector<StoredProfile> list_profiles(const std::string& session_directory) {
  const SessionPaths session{session_directory};
  std::vector<StoredProfile> profiles;
  for (const std::string& name : profile_names(session)) {
    StoredProfile& profile = profiles.emplace_back(StoredProfile{.name = name});
    try {
      refuse_legacy_samples(session.profile(name));
      with_steady_segments([&] {
        profile = {.name = name};
        describe_profile(session.profile(name), profile);
      });
    } catch (const Error& error) {
      profile.damage = {{session.profile(name), error.what()}};
    }
  }
  return profiles;
}

}  // namespace oprof
