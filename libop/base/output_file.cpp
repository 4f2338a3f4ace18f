#include "libop/base/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "libop/base/error.h"
#include "libop/base/file_streams.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// The number of our own descriptor that `path` stands for, as /dev/fd/1 does.
std::optional<std::uint64_t> descriptor_at(const std::string& path) {
  if (path == "-") return STDOUT_FILENO;
  const std::optional<std::string> directory = real_path(parent_directory(path));
  if (!directory || directory != real_path("/proc/self/fd")) return std::nullopt;
  return parse_unsigned(base_name(path));
}

// Where symbolic links lead, even if nothing is there yet.
std::string follow_links(std::string path) {
  for (int left = 40; left > 0 && !descriptor_at(path); --left) {
    const std::optional<std::string> target = read_link(path);
    if (!target) break;
    path =
        target->starts_with('/') ? *target : fmt::format("{}/{}", parent_directory(path), *target);
  }
  return path;
}

void refuse_to_replace(const std::string& path, const struct stat& status,
                       const OutputRules& rules) {
  if (S_ISDIR(status.st_mode)) throw Error(path + " is a directory", "name a file");
  if (!S_ISREG(status.st_mode)) throw Error(path + " is a disk or a socket", "name a file");
  if (status.st_size != 0 && !rules.may_replace(path)) {
    throw Error(path + " exists, and is not an earlier output of this kind",
                "name another file, or remove that one first");
  }
  // The mode is looked at too, since root may write to anything.
  if ((status.st_mode & 0222) == 0 || ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    throw Error(path + " is read-only", "name another file, or make that one writable");
  }
}

}  // namespace

bool has_source_name(const std::string& path) {
  // Each is the end of a name, or a whole one.
  constexpr std::string_view kSources =
      "c h cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc def cu cuh cl m mm s asm ld lds dts "
      "dtsi rs go zig d nim swift f for f77 f90 f95 f03 f08 adb ads pas ml mli hs java kt scala cs "
      "js mjs cjs jsx ts tsx py pyx rb pl pm php lua jl r erl ex sh bash l y proto cmake mk "
      "makefile gnumakefile kconfig dockerfile daemonrc";
  const std::string name = to_lower(base_name(path));
  const std::string_view end = std::string_view(name).substr(name.rfind('.') + 1);
  if (end == name && name.size() < 5) return false;  // A report may well be called "r".
  return name == "cmakelists.txt" || std::ranges::count(split_words(kSources), end) != 0;
}

bool is_stream(const std::string& path) {
  struct stat status {};
  return descriptor_at(follow_links(path)) ||
         (::stat(path.c_str(), &status) == 0 &&
          (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)));
}

bool could_be_report(const std::string& path) {
  std::string buffer(4096, '\0');
  const std::string_view start = read_some(open_for_reading(path).get(), buffer, path);
  if (start.starts_with("\x1f\x8b")) return !path.ends_with(".tar.gz") && !path.ends_with(".tgz");
  if (start.starts_with("\n\x04\x50\x01\x68\x01")) return true;  // Our first packet for Perfetto.
  constexpr std::string_view kAutoFdo("adcg\2\0\0\0", 8);  // A .gcda file has another version.
  if (start.find('\0') != std::string_view::npos) {
    return start.starts_with("gmon") || start.starts_with(kAutoFdo);
  }
  return !start.starts_with("#!") && !has_source_name(real_path(path).value_or(path));
}

OutputFile::OutputFile(const std::string& path, const OutputRules& rules) : name_(path) {
  // The kernel follows the links first, so that fs.protected_symlinks has its say.
  struct stat status {};
  const bool exists = path != "-" && ::stat(path.c_str(), &status) == 0;
  if (const int errnum = errno; !exists && path != "-" && errnum != ENOENT) {
    throw os_error("cannot write " + path, errnum);
  }
  const std::string target = follow_links(path);
  if (const std::optional<std::uint64_t> descriptor = descriptor_at(target)) {
    stream_.reset(::fcntl(static_cast<int>(*descriptor), F_DUPFD_CLOEXEC, 0));
  } else if (is_stream(path)) {
    stream_.reset(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else {
    if (exists) refuse_to_replace(path, replaced_.emplace(status), rules);
    file_.emplace(target);
    if (!exists && rules.give_to_caller) give_to_caller(file_->fd());
  }
  if (const int errnum = errno; fd() < 0) throw os_error("cannot write " + path, errnum);
}

void OutputFile::commit(Readers readers) {
  if (!file_ || committed_) return;
  struct stat status {};
  ::fstat(fd(), &status);
  mode_t mode = status.st_mode & 0666;
  if (replaced_) {
    const uid_t owner = replaced_->st_uid;
    if (owner != ::geteuid() && !is_callers(*replaced_) && readers == Readers::kOwner) {
      throw Error(fmt::format("{} belongs to another user (uid {}), and this output is private",
                              name_, owner),
                  "name another file, or remove that one first");
    }
    // The old group's rights must not pass to another group.
    const bool same_group = ::fchown(fd(), -1, replaced_->st_gid) == 0;
    mode = replaced_->st_mode & (same_group ? 0666 : mode & 0646);
    std::ignore = ::fchown(fd(), owner, -1);
  }
  ::fchmod(fd(), mode_for(readers, mode));
  file_->commit();
  committed_ = true;
}

void make_output_directories(const std::string& path, Readers readers) {
  if (is_directory(path)) return;
  if (const std::string parent = parent_directory(path); parent != path) {
    make_output_directories(parent, readers);
  }
  if (is_directory(path)) return;  // It ends in a slash, or in "..".
  make_directories(path, mode_for(readers, 0777));
  give_to_caller(UniqueFd(::open(path.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)).get());
}

}  // namespace oprof
