#include "control/import/session_merge.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "libop/base/console.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/image/content_id.h"
#include "libop/image/packed_copy.h"
#include "libop/query/segment_copy.h"
#include "libop/session/claim.h"
#include "libop/upkeep/access.h"

namespace oprof {
namespace {

std::uint64_t samples_in(Segments segments) {
  const Specification anything;
  return Selection(anything, TimeRange::always(), std::move(segments)).count_samples();
}

// Moves each file, and gives it the group of its new directory.
void move_files(const std::string& from, const std::string& to, Readers readers, uid_t owner) {
  struct stat directory {};
  ::stat(to.c_str(), &directory);
  for (const std::string& name : list_directory(from)) {
    const std::string source = fmt::format("{}/{}", from, name);
    const std::string target = fmt::format("{}/{}", to, name);
    struct stat file {};
    ::stat(source.c_str(), &file);
    ::chmod(source.c_str(), mode_for(readers, file.st_mode & 0777));
    std::ignore = ::chown(source.c_str(), owner, directory.st_gid);
    if (::rename(source.c_str(), target.c_str()) != 0) {
      const int errnum = errno;
      throw os_error("cannot write " + target, errnum);
    }
  }
  sync_directory(to);
}

// Under sudo, what goes into the caller's session is the caller's. Else -1, which changes nothing.
uid_t owner_for(const SessionPaths& session) {
  struct stat status {};
  const std::optional<Account> caller = sudo_caller();
  const bool theirs =
      caller && ::stat(session.directory.c_str(), &status) == 0 && status.st_uid == caller->uid;
  return theirs ? caller->uid : static_cast<uid_t>(-1);
}

Error damaged_binary(const std::string& path) {
  return Error(path + " is damaged: it is not the binary that was sampled",
               "copy the archive again, or remove that file from it");
}

}  // namespace

SessionMerge::SessionMerge(SessionPaths session)
    : session_(std::move(session)),
      staging_(session_.directory),
      staged_{staging_.path() + "/new"} {
  make_directories(staged_.current());
  make_directories(staged_.images());
  for (ListedSegment& segment : open_segments(session_.current()).list) {
    known_[segment.recording().id].list.push_back(std::move(segment));
  }
}

SessionMerge::Added SessionMerge::add(Segments segments,
                                      const std::vector<std::string>& image_directories,
                                      bool made_here) {
  // What the session has comes first, so that the input gives only the rest.
  Segments both;
  std::set<std::string> recordings;
  for (const ListedSegment& segment : segments.list) {
    const std::string& id = segment.recording().id;
    if (recordings.insert(id).second && holds_recording(id)) both.append(known_.at(id));
  }
  std::set<std::string> held;
  for (const ListedSegment& segment : both.list) held.insert(segment.file().path);
  const std::uint64_t samples_before = samples_in(both);
  Segments after = both;
  both.append(std::move(segments));

  const Specification anything;
  Selection selection(anything, TimeRange::always(), std::move(both));
  SegmentCopier copier(selection, {.forget_owners = !made_here});
  Added added{.some_known = !held.empty()};
  Progress progress("Importing");
  for (const ListedSegment& segment : selection.segments()) {
    progress.update(&segment - selection.segments().data(), selection.segments().size());
    if (held.contains(segment.file().path)) continue;
    const std::optional<SegmentFile> file = copier.copy(segment, staged_.current());
    if (!file) continue;
    const ListedSegment& copy = after.list.emplace_back(*file);
    known_[copy.recording().id].list.push_back(copy);
    stage_images(copy.open()->images(), image_directories);
    added.anything = true;
    system_wide_ |= copy.recording().system_wide;
  }
  for (const Damage& damage : selection.damage()) add_damage(damage_, damage);
  added.samples = std::max(samples_in(std::move(after)), samples_before) - samples_before;
  return added;
}

std::uint64_t SessionMerge::samples_of_recording(const std::string& id) const {
  return holds_recording(id) ? samples_in(known_.at(id)) : 0;
}

void SessionMerge::commit() {
  claim_session_directory(session_.directory);
  const uid_t owner = owner_for(session_);
  for (const std::string& directory : {session_.samples(), session_.images()}) {
    system_wide_ ? make_restricted_directory(directory, access_group())
                 : make_directories(directory, mode_for(readers_, 0777));
  }
  make_profile_directory(session_.current());
  for (const std::string& directory : {session_.current(), session_.samples(), session_.images()}) {
    std::ignore = ::lchown(directory.c_str(), owner, -1);
  }
  move_files(staged_.images(), session_.images(), readers_, owner);
  move_files(staged_.current(), session_.current(), readers_, owner);
}

// Two copies of one binary may each hold functions that the other lacks.
void SessionMerge::stage_packed_copy(const Image& image, const std::string& source) {
  const std::string name = image.content_id + std::string(kPackedCopySuffixes[0]);
  const std::string staged = staged_.images() + "/" + name;
  const std::string earlier = path_exists(staged) ? staged : session_.images() + "/" + name;
  const std::optional<ElfFile> offered = open_packed_copies({source}, image.file_size);
  if (!offered ||
      (offered->present().empty() && !has_content_id(offered->bytes(), image.content_id))) {
    throw damaged_binary(source);
  }
  if (!path_exists(earlier)) return copy_file(source, staged);
  const std::optional<ElfFile> held = open_packed_copies({earlier}, image.file_size);
  if (!held || held->present().empty()) return;
  if (offered->present().empty()) return copy_file(source, staged);
  const std::optional<ElfFile> both = open_packed_copies({source, earlier}, image.file_size);
  if (!both || both->present() == held->present()) return;
  AtomicFile merged(staged, mode_for(std::min(readers_of(source), readers_of(earlier)), 0644));
  write_packed_copy(*both, merged.fd(), staged);
  merged.commit();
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
      if (name.ends_with(kPackedCopySuffixes[0])) {
        const auto image = std::ranges::find(images, id, &Image::content_id);
        if (image != images.end()) stage_packed_copy(*image, source);
        continue;
      }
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
          !file_has_content_id(file.get(), id)) {
        throw damaged_binary(source);
      }
      copy_file(source, staged);
    }
  }
}

}  // namespace oprof
