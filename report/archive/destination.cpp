#include "report/archive/destination.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <set>

#include "libop/archive/archive_file.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/archive/packer.h"

namespace oprof {
namespace {

// Lists the archive's files, so that the next run can tell them from a user's own.
std::string manifest_in(const std::string& root) {
  return session_in_archive(root).directory + "/manifest";
}

bool is_staging(const std::string& name) { return name.starts_with(".oprof-"); }

using FileVisitor = std::function<void(const std::string& place, const struct stat& status)>;

void visit_files(const std::string& root, const std::string& below, const FileVisitor& visit) {
  for (const std::string& name : list_directory(root + below)) {
    const std::string place = fmt::format("{}/{}", below, name);
    struct stat status {};
    if (is_staging(name) || ::lstat((root + place).c_str(), &status) != 0) continue;
    S_ISDIR(status.st_mode) ? visit_files(root, place, visit) : visit(place, status);
  }
}

void refuse_foreign_files(const std::string& directory) {
  const std::string manifest = try_read_file(manifest_in(directory)).value_or("");
  const std::vector<std::string_view> lines = split(manifest, '\n');
  const std::set<std::string_view> ours(lines.begin(), lines.end());
  visit_files(directory, "", [&](const std::string& place, const struct stat&) {
    if (place == manifest_in("") || ours.contains(printable(place))) return;
    throw Error(fmt::format("{0} holds {0}{1}, which is not part of an archive", directory, place),
                "name a new or empty directory, or a file that ends in .tar.zst");
  });
}

bool is_packed_name(const std::string& path) {
  return (path.ends_with(".tar.zst") || path.ends_with(".tzst")) && !is_directory(path);
}

// Checks the destination, and gives a directory on its file system to build in.
std::string staging_parent(const std::string& path) {
  if (real_path(path) == "/") throw Error("cannot write an archive into /", "name a new directory");
  if (is_directory(path)) {
    refuse_foreign_files(path);
    return path;
  }
  if (!is_packed_name(path) && path_exists(path)) {
    throw Error(path + " is a file, and not a directory",
                "name a directory, or a file that ends in .tar.zst");
  }
  make_directories(parent_directory(path));
  return parent_directory(path);
}

void move(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  const int errnum = errno;
  throw os_error("cannot write " + to, errnum);
}

}  // namespace

Destination::Destination(const std::string& path)
    : path_(absolute_path(path)),
      packed_(is_packed_name(path_)),
      staging_(staging_parent(path_)),
      root_(staging_.path() + "/new") {
  make_directories(session_in_archive(root_).samples());
}

void Destination::commit() {
  std::string manifest;
  bool all_public = true;
  visit_files(root_, "", [&](const std::string& place, const struct stat& status) {
    manifest += printable(place) + "\n";
    all_public &= (status.st_mode & S_IROTH) != 0;
  });
  write_file(manifest_in(root_), manifest);
  // One file is as readable as the least readable thing in it.
  if (packed_) return pack_archive(root_, path_, all_public ? 0666 : 0600);
  if (!is_directory(path_)) return move(root_, path_);
  move_into_directory();
}

// The directory itself stays, since it may be a mount point or someone's working directory.
void Destination::move_into_directory() {
  const std::string old = staging_.path() + "/old";
  make_directories(old);
  for (const std::string& name : list_directory(path_)) {
    if (!is_staging(name)) move(fmt::format("{}/{}", path_, name), fmt::format("{}/{}", old, name));
  }
  for (const std::string& name : list_directory(root_)) {
    move(fmt::format("{}/{}", root_, name), fmt::format("{}/{}", path_, name));
  }
}

}  // namespace oprof
