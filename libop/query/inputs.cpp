#include "libop/query/inputs.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/client.h"

namespace oprof {
namespace {

bool has_item(const std::vector<std::string>& items, const std::string& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

void require_access(const std::string& directory) {
  if (::access(directory.c_str(), R_OK | X_OK) == 0 || errno != EACCES) return;
  throw Error(fmt::format("no permission to read {}: a profile holds kernel addresses and other "
                          "users' activity",
                          directory),
              kHowToGetAccess);
}

}  // namespace

Inputs::Inputs(const Specification& specification, const SourceOptions& options)
    : own_archive_(options.own_archive) {
  for (const std::string& archive : specification.archives) add_archive(archive, specification);
  if (specification.archives.empty()) add_session(specification, options);
}

std::vector<std::string> Inputs::archive_roots() const {
  std::vector<std::string> roots;
  roots.reserve(archives_.size());
  for (const OpenArchive& archive : archives_) roots.push_back(archive.root());
  return roots;
}

bool Inputs::is_trusted(const std::vector<ListedSegment>& segments) const {
  if (!archives_.empty()) return own_archive_;
  return std::ranges::all_of(segments, [](const ListedSegment& segment) {
    struct stat status {};
    const bool is_copy = !segment.header().origin.empty();
    return !is_copy && ::stat(segment.file().path.c_str(), &status) == 0 &&
           (status.st_uid == 0 || status.st_uid == ::geteuid());
  });
}

Readers Inputs::readers(const std::vector<ListedSegment>& segments) const {
  Readers readers = Readers::kAnyone;
  // A packed archive's files are always unpacked in private, so its own mode stands for theirs.
  std::vector<std::pair<std::string, std::string>> packed;  // Each one's root, and its file.
  for (const OpenArchive& archive : archives_) {
    if (is_directory(archive.path())) continue;
    packed.emplace_back(real_path(archive.root()).value_or(archive.root()) + "/", archive.path());
  }
  for (const ListedSegment& segment : segments) {
    std::string path = segment.file().path;
    for (const auto& [root, file] : packed) {
      if (path.starts_with(root)) path = file;
    }
    readers = std::min(readers, readers_of(path));
    if (readers == Readers::kOwner) break;
  }
  return readers;
}

Segments Inputs::open(TimeRange time) const {
  Segments all;
  for (const std::string& profile : profiles_) all.append(open_segments(profile, time));
  return all;
}

std::vector<SegmentFile> Inputs::files(TimeRange time) const {
  std::vector<SegmentFile> all;
  for (const std::string& profile : profiles_) {
    for (SegmentFile& file : list_segments(profile)) {
      if (file.range.overlaps(time)) all.push_back(std::move(file));
    }
  }
  return all;
}

void Inputs::add_archive(const std::string& path, const Specification& specification) {
  const auto same_file = [&](const OpenArchive& known) {
    return real_path(known.path()) == real_path(path);
  };
  if (std::any_of(archives_.begin(), archives_.end(), same_file)) return;
  const SessionPaths session = archives_.emplace_back(path).session();
  if (session_directory_.empty()) session_directory_ = absolute_path(path);
  // An archive holds only what was chosen for it, so by default all of it is read.
  for (const std::string& name :
       specification.sessions.empty() ? profile_names(session) : specification.sessions) {
    if (!has_item(specification.excluded_sessions, name)) add_named(session, name);
  }
}

void Inputs::add_session(const Specification& specification, const SourceOptions& options) {
  session_directory_ = choose_directory(options.directory, DirectoryUser::kReader).path;
  const SessionPaths session{session_directory_};
  const std::vector<std::string> current = {"current"};
  for (const std::string& name :
       specification.sessions.empty() ? current : specification.sessions) {
    if (!has_item(specification.excluded_sessions, name)) add_named(session, name);
  }
}

void Inputs::add_named(const SessionPaths& session, const std::string& name) {
  if (is_session_path(name)) {
    const SessionPaths other{absolute_path(name)};
    require_access(other.directory);
    if (!is_directory(other.directory)) {
      throw Error(fmt::format("session:{} is not a directory", name),
                  "give a saved profile's name, or the path of its directory");
    }
    require_access(other.samples());
    return add_profile(is_directory(other.samples()) ? other.current() : other.directory);
  }
  const std::vector<std::string> names = profile_names(session);
  if (name != "current" && !has_item(names, name)) {
    throw Error(
        fmt::format("No sample found: there is no session \"{}\" in {}", name, session_directory_),
        names.empty() ? "save one with `opcontrol --save=NAME`, or check --session-dir"
                      : "it holds: " + join(names, ", "));
  }
  add_profile(session.profile(name));
}

void Inputs::add_profile(const std::string& directory) {
  require_access(directory);
  refuse_legacy_samples(directory);
  const std::string profile = real_path(directory).value_or(directory);
  if (!has_item(profiles_, profile)) profiles_.push_back(profile);
  const std::string images = SessionPaths{parent_directory(parent_directory(profile))}.images();
  if (!has_item(images_, images)) images_.push_back(images);
}

bool is_session_path(const std::string& name) {
  return name.starts_with('.') || name.find('/') != std::string::npos;
}

std::vector<std::string> profile_names(const SessionPaths& session) {
  require_access(session.samples());
  std::vector<std::string> names = list_directory(session.samples());
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('.') || !is_directory(session.profile(name));
  });
  return names;
}

void refuse_legacy_samples(const std::string& profile_directory) {
  const bool legacy =
      is_directory(profile_directory + "/{root}") || is_directory(profile_directory + "/{kern}");
  if (legacy && list_segments(profile_directory).empty()) {
    throw Error(profile_directory + " holds OProfile's sample files, which oprof does not read",
                "report on them with OProfile itself, or record again");
  }
}

}  // namespace oprof
