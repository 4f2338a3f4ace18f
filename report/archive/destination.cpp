#include "report/archive/destination.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <set>

#include "libop/archive/archive_file.h"
#include "libop/base/error.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/held_signals.h"
#include "libop/base/text.h"
#include "report/archive/packer.h"

namespace oprof {
namespace {

constexpr const char* kNameAnother =
    "name a new or empty directory, or a file that ends in .tar.zst";

bool is_staging(const std::string& name) { return name.starts_with(".oprof-"); }

using TreeVisitor = std::function<void(const std::string& place, const struct stat& status)>;

// A directory comes after what it holds.
void visit_tree(const std::string& root, const std::string& below, const TreeVisitor& visit) {
  for (const std::string& name : list_directory(root + below)) {
    const std::string place = fmt::format("{}/{}", below, name);
    struct stat status {};
    if (::lstat((root + place).c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) {
      if (below.empty() && is_staging(name)) continue;
      visit_tree(root, place, visit);
    }
    visit(place, status);
  }
}

void refuse_foreign_files(const std::string& directory) {
  const std::string manifest = try_read_file(manifest_in(directory)).value_or("");
  struct stat made {};
  ::stat(manifest_in(directory).c_str(), &made);
  std::set<std::string> files;
  std::set<std::string> directories;
  for (const std::string_view line : split(manifest, '\n')) {
    if (!line.starts_with('/')) continue;
    files.insert({std::string(line), manifest_in("")});
    for (std::string above(line); above != "/";)
      directories.insert(above = parent_directory(above));
  }
  visit_tree(directory, "", [&](const std::string& place, const struct stat& status) {
    const bool is_file = S_ISREG(status.st_mode) && files.contains(printable(place));
    if (!is_file && !(S_ISDIR(status.st_mode) && directories.contains(printable(place)))) {
      throw Error(
          fmt::format("{0} holds {0}{1}, which is not part of an archive", directory, place),
          kNameAnother);
    }
    // People edit sources. Binaries have a second name, and the times of their originals.
    const bool is_source = is_file && status.st_nlink == 1 && !is_session_place(place);
    if (is_source && modified_at(status) > modified_at(made)) {
      throw Error(fmt::format("{}{} was changed after the archive was made", directory, place),
                  kNameAnother);
    }
  });
}

// Nothing for a directory. A name that promises another kind of file is refused.
std::optional<Packing> packing_for(const std::string& path) {
  if (is_directory(path) || path.ends_with('/')) return std::nullopt;
  const std::string name = to_lower(base_name(path));
  const auto ends_in = [&](std::string_view endings) {
    return std::ranges::any_of(split_words(endings),
                               [&](std::string_view ending) { return name.ends_with(ending); });
  };
  if (ends_in(".tar.gz .tgz")) return Packing::kGzip;
  if (ends_in(".tar.xz .txz")) return Packing::kXz;
  if (ends_in(".tar")) return Packing::kPlainTar;
  if (ends_in(".tar.zst .tar.zstd .tzst") || is_stream(path)) return Packing::kZstd;
  if (ends_in(
          ".zip .7z .rar .cpio .gz .xz .zst .zstd .bz2 .tbz .tbz2 .lz .lz4 .lzma .lzo .br .z")) {
    throw Error(fmt::format("cannot write {} as a {} file", path, name.substr(name.rfind('.'))),
                "end the name in .tar.zst, .tar.gz, .tar.xz or .tar, or in / for a directory");
  }
  return std::nullopt;
}

// Checks a directory's place, and gives a directory on its file system to build in.
std::string staging_parent(const std::string& path, bool packed) {
  if (packed && is_stream(path)) return {};
  std::string whole = absolute_path(path);
  if (real_path(whole) == "/") throw Error("cannot write an archive into /", kNameAnother);
  if (struct stat status{}; ::stat(whole.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    if ((status.st_mode & 0222) == 0) throw Error(path + " is read-only", kNameAnother);
    refuse_foreign_files(whole);
    return whole;
  }
  if (!packed && (path_exists(whole) || read_link(whole))) {
    throw Error(path + " exists, and is not a directory", kNameAnother);
  }
  make_output_directories(parent_directory(whole));
  return parent_directory(whole);
}

void move(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  const int errnum = errno;
  throw os_error("cannot write " + to, errnum);
}

}  // namespace

Destination::Destination(const std::string& path)
    : path_(absolute_path(path)),
      packing_(packing_for(path)),
      staging_(staging_parent(path, packing_.has_value())),
      root_(staging_.path() + "/new") {
  if (packing_ && ::isatty(file_.emplace(path, OutputRules{is_packed_archive}).fd()) == 1) {
    throw Error("an archive is binary, and " + path + " is a terminal", "add -o NAME.tar.zst");
  }
  make_directories(session_in_archive(root_).samples());
}

void Destination::commit(Readers readers) {
  // The root was made under the umask, so its mode says what that allows.
  struct stat top {};
  ::stat(root_.c_str(), &top);
  const mode_t allowed = mode_for(readers, top.st_mode & 0777);
  Readers of_all = readers;
  std::string manifest;
  visit_tree(root_, "", [&](const std::string& place, const struct stat& status) {
    const std::string path = root_ + place;
    if (S_ISDIR(status.st_mode)) {
      if (::rmdir(path.c_str()) != 0) ::chmod(path.c_str(), allowed);
      return;
    }
    const bool is_samples = place.starts_with(session_in_archive("").samples());
    const mode_t mode = (is_samples ? 0644 : status.st_mode) & allowed;
    ::chmod(path.c_str(), mode);
    // One file is as readable as the least readable thing in it.
    if ((mode & 0044) != (allowed & 0044)) of_all = Readers::kOwner;
    manifest += printable(place) + "\n";
  });
  write_file(manifest_in(root_), manifest, allowed & 0644);
  ::chmod(root_.c_str(), allowed);
  if (packing_) {
    pack_archive(root_, *packing_, *file_);
    return file_->commit(of_all);
  }
  // What replaces another's archive is not given away.
  struct stat old {};
  if (::stat(manifest_in(path_).c_str(), &old) != 0 || is_callers(old)) give_tree_to_caller(root_);
  is_directory(path_) ? move_into_directory() : move(root_, path_);
}

// The directory itself stays, since it may be a mount point or someone's working directory.
void Destination::move_into_directory() {
  refuse_foreign_files(path_);  // Again, since copying may have taken minutes.
  const std::string old = staging_.path() + "/old";
  make_directories(old);
  const HeldSignals uninterrupted;
  for (const std::string& name : list_directory(path_)) {
    if (!is_staging(name)) move(fmt::format("{}/{}", path_, name), fmt::format("{}/{}", old, name));
  }
  for (const std::string& name : list_directory(root_)) {
    move(fmt::format("{}/{}", root_, name), fmt::format("{}/{}", path_, name));
  }
}

}  // namespace oprof
