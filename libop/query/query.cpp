#include "libop/query/query.h"

#include <fmt/format.h>

#include "libop/base/command_line.h"
#include "libop/base/exit_status.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/improve_names.h"
#include "libop/query/empty_result.h"
#include "libop/query/image_forms.h"
#include "libop/query/profile_loader.h"
#include "libop/query/segment_copy.h"
#include "libop/query/sources.h"

namespace oprof {
namespace {

// The words that leave out some of what was recorded at a given time.
std::string narrowing_words(const Specification& specification) {
  std::vector<std::string> words = specification.words;
  std::erase_if(words, [](const std::string& word) {
    const std::string tag = to_lower(word.substr(0, word.find(':') + 1));
    return tag == "archive:" || tag == "session:" || tag == "session-exclude:" || tag == "host:" ||
           tag == "since:" || tag == "until:";
  });
  if (specification.own_code_only) words.emplace_back("--exclude-dependent");
  return join(words, " ");
}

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
  profile.damaged = selection.damage();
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

}  // namespace

void add_read_options(CommandLine& command_line, ReadOptions& options) {
  command_line.option("session-dir", 0, "DIR", "the session directory to read",
                      options.directory.session_dir);
  command_line.flag("history", 0, "read the always-on service's directory",
                    options.directory.history);
  command_line.option("image-path", 'p', "DIRS", "search these trees for binaries and debug files",
                      [&options](const std::string& list) {
                        for (std::string& path : split_list(list)) {
                          options.image_paths.push_back(std::move(path));
                        }
                      });
  command_line.option("root", 'R', "DIR", "look for binaries under this prefix", options.root);
  command_line.optional_value("verbose", 'V', "LIST", "say which files are read",
                              [&options](const std::string&) { options.verbose = true; });
}

Query::Query(Specification specification, ReadOptions options)
    : specification_(std::move(specification)),
      options_(std::move(options)),
      sources_(std::make_unique<Sources>(specification_, options_)) {}

Query::Query(Query&&) noexcept = default;
Query::~Query() = default;

const std::string& Query::session_directory() const { return sources_->session_directory(); }

Separation Query::separation() const {
  const std::vector<SegmentFile> files = sources_->files(in_whole_ticks(specification_.time));
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    if (const auto header = header_of(*file)) return header->recording.separation;
  }
  return {};
}

TimeRange Query::stored_range() const {
  const TimeRange time = in_whole_ticks(specification_.time);
  std::vector<SegmentFile> files = sources_->files(time);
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

Profile Query::load(const Detail& detail) const { return load(detail, specification_.time); }

Profile Query::load(const Detail& detail, TimeRange time) const {
  time = in_whole_ticks(time);
  Profile profile = with_steady_segments([&] {
    Selection selection(specification_, time, sources_->open(time));
    if (options_.verbose && !options_.quiet) {
      for (const ListedSegment& segment : selection.segments()) {
        note("Reading " + segment.file().path);
      }
    }
    const Readers readers = sources_->readers(selection.segments());
    const bool trusted = sources_->is_trusted(selection.segments());
    Progress progress("Reading samples");
    Profile loaded = load_profile(selection, detail, options_.quiet ? nullptr : &progress);
    loaded.readers = readers;
    if (!trusted) forget_owners(loaded.images);
    return loaded;
  });
  if (profile.counts.empty() && !(detail.may_lack_counts && !profile.processes.empty())) {
    if (!profile.damage.empty()) throw nothing_but_damage(profile.damage);
    throw explain_empty_result(*sources_, specification_, time);
  }
  profile.image_directories = sources_->image_directories();
  profile.archive_roots = sources_->archive_roots();
  improve_names(profile, {profile.image_directories, options_.image_paths, options_.root});
  return profile;
}

std::vector<Damage> Query::copy_to(const SessionPaths& session) const {
  const TimeRange time = in_whole_ticks(specification_.time);
  std::vector<SegmentFile> copies;
  return with_steady_segments([&] {
    for (const SegmentFile& copy : std::exchange(copies, {})) copy.remove();
    Selection selection(specification_, time, sources_->open(time));
    SegmentCopier copier(selection, {.narrowing = narrowing_words(specification_),
                                     .forget_owners = !sources_->is_trusted(selection.segments())});
    Progress progress("Copying samples");
    std::size_t done = 0;
    for (const ListedSegment& segment : selection.segments()) {
      progress.update(done++, selection.segments().size());
      const std::string name(base_name(parent_directory(segment.file().path)));
      make_directories(session.profile(name));
      if (auto copy = copier.copy(segment, session.profile(name))) copies.push_back(*copy);
    }
    return selection.damage();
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
      if (!profile.damaged.empty()) profile.damage = profile.damaged.front().cause;
    } catch (const Error& error) {
      profile.damage = error.what();
      profile.damaged = {{session.profile(name), error.what()}};
    }
  }
  return profiles;
}

}  // namespace oprof
