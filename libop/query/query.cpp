#include "libop/query/query.h"

#include <fmt/format.h>

#include "libop/base/command_line.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/improve_names.h"
#include "libop/query/empty_result.h"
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

void describe_segment(const SegmentReader& segment, StoredProfile& profile) {
  add_notice(profile.hosts, segment.recording().host.name);
  if (!segment.recording().command.empty()) profile.command = segment.recording().command;
  for (const Event& event : segment.events()) add_notice(profile.events, event.name);
  for (const SliceEntry& entry : segment.slices()) {
    profile.range = profile.range.spanning(entry.outline.range);
    profile.samples += entry.samples;
  }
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
  const Segments segments = sources_->open(in_whole_ticks(specification_.time));
  return segments.empty() ? Separation{} : segments.back()->recording().separation;
}

TimeRange Query::stored_range() const {
  const TimeRange time = in_whole_ticks(specification_.time);
  TimeRange stored;
  for (const auto& segment : sources_->open(time)) {
    for (const SliceEntry& entry : segment->slices(time)) {
      stored = stored.spanning(entry.outline.range.within(time));
    }
  }
  return stored;
}

Profile Query::load(const Detail& detail) const { return load(detail, specification_.time); }

Profile Query::load(const Detail& detail, TimeRange time) const {
  time = in_whole_ticks(time);
  const Selection selection(specification_, time, sources_->open(time));
  if (options_.verbose && !options_.quiet) {
    for (const auto& segment : selection.segments()) note("Reading " + segment->file().path);
  }
  Progress progress("Reading samples");
  Profile profile = load_profile(selection, detail, options_.quiet ? nullptr : &progress);
  if (profile.counts.empty()) throw explain_empty_result(*sources_, specification_, time);
  profile.image_directories = sources_->image_directories();
  profile.archive_roots = sources_->archive_roots();
  improve_names(profile, {profile.image_directories, options_.image_paths, options_.root});
  return profile;
}

void Query::copy_to(const SessionPaths& session) const {
  const TimeRange time = in_whole_ticks(specification_.time);
  const Selection selection(specification_, time, sources_->open(time));
  const std::string narrowed = narrowing_words(specification_);
  Progress progress("Copying samples");
  std::size_t done = 0;
  for (const auto& segment : selection.segments()) {
    progress.update(done++, selection.segments().size());
    const std::string name(base_name(parent_directory(segment->file().path)));
    make_directories(session.profile(name));
    Recording recording = segment->recording();
    recording.expires = false;
    recording.selection = trim(recording.selection + " " + narrowed);
    copy_segment(selection, *segment, {time}, recording, session.profile(name));
  }
}

std::vector<StoredProfile> list_profiles(const std::string& session_directory) {
  const SessionPaths session{session_directory};
  std::vector<StoredProfile> profiles;
  for (const std::string& name : profile_names(session)) {
    StoredProfile& profile = profiles.emplace_back(StoredProfile{.name = name});
    try {
      refuse_legacy_samples(session.profile(name));
      for (const auto& segment : open_segments(session.profile(name))) {
        profile.bytes += segment->file().bytes();
        describe_segment(*segment, profile);
      }
    } catch (const Error& error) {
      profile.damage = error.what();
    }
  }
  return profiles;
}

}  // namespace oprof
