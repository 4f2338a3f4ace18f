#include "control/import/input.h"

#include "control/import/perf_import.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/mapped_file.h"
#include "libop/image/content_id.h"
#include "libop/query/sources.h"

namespace oprof {
namespace {

SessionMerge::Added import_profiles(const Specification& specification, const std::string& path,
                                    SessionMerge& merge) {
  // A session's directory is named here so that its daemon is asked for a dump.
  const Sources sources(specification, {.directory = {path}, .quiet = true});
  Segments segments = sources.open(TimeRange::always());
  if (segments.empty()) {
    throw Error(path + " holds no samples",
                "name an archive, a session directory, one of its samples/NAME, or a perf.data");
  }
  return merge.add(std::move(segments), sources.image_directories());
}

SessionMerge::Added import_perf_data(int fd, const std::string& path, const std::string& vmlinux,
                                     SessionMerge& merge) {
  const MappedFile mapped(fd, path);
  const Bytes bytes = mapped.bytes();
  const timespec written = mapped.status().st_mtim;
  const PerfFile file(bytes, path);
  const std::string id = content_id(bytes);
  if (merge.holds_recording(id)) return {.some_known = true};
  const SessionPaths replayed{merge.scratch() + "/" + id};
  import_perf_file(file, {replayed, id, written.tv_sec * kSecond + written.tv_nsec, vmlinux});
  if (mapped.has_changed()) throw Error(path + " is being written", "wait until perf has ended");
  return merge.add(open_segments(replayed.current()), {replayed.images()});
}

}  // namespace

SessionMerge::Added import_input(const std::string& path, const std::string& vmlinux,
                                 SessionMerge& merge) {
  if (is_directory(path)) {
    if (is_directory(session_in_archive(path).directory)) {
      return import_profiles({.archives = {path}}, path, merge);
    }
    if (is_directory(SessionPaths{path}.samples())) return import_profiles({}, path, merge);
    return import_profiles({.sessions = {absolute_path(path)}}, path, merge);
  }
  const UniqueFd file = open_for_reading(path);
  std::string buffer(16, '\0');
  const std::string_view magic = read_some(file.get(), buffer, path);
  if (PerfFile::has_magic(bytes_of(magic)))
    return import_perf_data(file.get(), path, vmlinux, merge);
  if (magic.starts_with("\x28\xb5\x2f\xfd"))
    return import_profiles({.archives = {path}}, path, merge);
  if (magic.starts_with("DAE\n")) {
    throw Error(path + " is one of OProfile's sample files, which oprof does not read",
                "report on it with OProfile itself, or record again; oprof's own sessions and "
                "archives are read on any architecture without conversion");
  }
  if (magic.starts_with("SQLite format")) {
    throw Error(path + " is a database, perhaps one segment of a profile",
                "name the profile's directory, " + parent_directory(path));
  }
  throw Error(
      path + (magic.empty() ? " is empty" : " is neither a .tar.zst archive nor a perf.data"),
      "name an archive, a session directory, or the output of `perf record`");
}

}  // namespace oprof
