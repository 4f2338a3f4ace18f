#include "libop/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "libop/base/error.h"
#include "libop/base/held_signals.h"
#include "libop/base/temporary_directory.h"
#include "libop/base/text.h"

namespace oprof {

namespace {

// Names a file that was opened with O_TMPFILE, and gives 0 or an errno. A link cannot replace a
// file, so that takes a second name, for a moment in which no signal is taken.
int link_into_place(int fd, const std::string& path) {
  const std::string file = "/proc/self/fd/" + std::to_string(fd);
  const std::string second = parent_directory(path) + "/.oprof-" + random_hex(6);
  const HeldSignals uninterrupted;
  const bool done =
      ::linkat(AT_FDCWD, file.c_str(), AT_FDCWD, second.c_str(), AT_SYMLINK_FOLLOW) == 0 &&
      ::rename(second.c_str(), path.c_str()) == 0;
  const int errnum = done ? 0 : errno;
  if (!done) ::unlink(second.c_str());
  return errnum;
}

}  // namespace

std::string expand_home(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::size_t end = std::min(path.find('/'), path.size());
  const std::string user(path.substr(1, end - 1));
  const char* home = user.empty() ? std::getenv("HOME") : nullptr;
  if (home == nullptr || *home == '\0') {
    const passwd* account = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
    if (account == nullptr) return std::string(path);
    home = account->pw_dir;
  }
  return home + std::string(path.substr(end));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string parent_directory(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string absolute_path(std::string_view path) {
  std::string whole(path);
  if (!path.starts_with('/')) {
    const std::optional<std::string> here = real_path(".");
    if (!here) throw os_error("cannot find the working directory", errno, "use a full path");
    whole = *here + "/" + whole;
  }
  std::string clean;
  for (const std::string_view part : split(whole, '/')) {
    if (!part.empty() && part != ".") clean.append("/").append(part);
  }
  return clean.empty() ? "/" : clean;
}

std::optional<std::string> real_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (::realpath(path.c_str(), resolved) == nullptr) return std::nullopt;
  return resolved;
}

std::optional<std::string> read_link(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t length = ::readlink(path.c_str(), target, sizeof target);
  if (length < 0) return std::nullopt;
  return std::string(target, length);
}

std::optional<std::string> find_program(const std::string& name) {
  const auto runnable = [](const std::string& path) {
    return ::access(path.c_str(), X_OK) == 0 && !is_directory(path);
  };
  if (name.find('/') != std::string::npos) {
    return runnable(name) ? std::optional(name) : std::nullopt;
  }
  const char* search = std::getenv("PATH");
  for (const std::string_view directory : split(search ? search : "/usr/bin:/bin", ':')) {
    std::string path = std::string(directory.empty() ? "." : directory) + "/" + name;
    if (runnable(path)) return path;
  }
  return std::nullopt;
}

std::string own_directory() { return parent_directory(read_link("/proc/self/exe").value_or("")); }

bool path_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_directory(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::vector<std::string> list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  if (!directory) {
    const int errnum = errno;
    if (errnum == ENOENT || errnum == ENOTDIR || errnum == ESRCH) return {};
    throw os_error("cannot list " + path, errnum);
  }
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

void make_directories(const std::string& path, mode_t mode) {
  if (is_directory(path)) return;
  if (const std::string parent = parent_directory(path); parent != path) {
    make_directories(parent, mode);
  }
  if (::mkdir(path.c_str(), mode) != 0) {
    const int errnum = errno;
    if (!is_directory(path)) throw os_error("cannot create the directory " + path, errnum);
  }
}

void remove_tree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) throw os_error("cannot remove " + path, error.value());
}

void sync_directory(const std::string& path) {
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd) ::fsync(fd.get());
}

UniqueFd open_regular_file(const std::string& path) {
  struct stat status {};
  const auto regular = [&] {
    if (!S_ISREG(status.st_mode)) errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode);
  };
  // Merely opening some devices acts on them, so look first as well.
  if (::stat(path.c_str(), &status) != 0 || !regular()) return {};
  UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!fd || ::fstat(fd.get(), &status) != 0 || !regular()) return {};
  return fd;
}

std::optional<std::string> try_read_file(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  std::string content;
  char block[32768];
  for (;;) {
    const ssize_t got = ::read(fd.get(), block, sizeof block);
    if (got == 0) return content;
    if (got > 0) content.append(block, got);
    if (got < 0 && errno != EINTR) return std::nullopt;
  }
}

std::string read_file(const std::string& path) {
  if (std::optional<std::string> content = try_read_file(path)) return std::move(*content);
  const int errnum = errno;
  if (errnum == EINVAL) throw Error("cannot read " + path + ": it is not a regular file");
  throw os_error("cannot read " + path, errnum);
}

void write_all(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    const ssize_t written = ::write(fd, data.data(), data.size());
    const int errnum = errno;
    if (written < 0 && errnum != EINTR) throw os_error("cannot write " + std::string(name), errnum);
    if (written > 0) data.remove_prefix(written);
  }
}

AtomicFile::AtomicFile(const std::string& path, mode_t mode) : path_(path) {
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if ((exists && !S_ISREG(status.st_mode)) || path == "/dev/stdout" || path == "/dev/stderr") {
    fd_.reset(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY));
  } else {
    if (exists) mode &= status.st_mode;
    pending_ = true;
    const std::string directory = parent_directory(path);
    fd_.reset(::open(directory.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode));
    if (fd_ ? !is_directory("/proc/self/fd") : errno == EOPNOTSUPP) {
      staging_ = std::make_unique<TemporaryDirectory>(directory);
      fd_.reset(::open((staging_->path() + "/new").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, mode));
    }
  }
  if (!fd_) {
    const int errnum = errno;
    throw os_error("cannot write " + path, errnum,
                   errnum == ENOENT ? "create the directory first" : "");
  }
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::commit() {
  if (!pending_) return;
  int errnum = ::fdatasync(fd_.get()) == 0 ? 0 : errno;
  if (errnum == 0 && !staging_) {
    errnum = link_into_place(fd_.get(), path_);
  } else if (errnum == 0 && ::rename((staging_->path() + "/new").c_str(), path_.c_str()) != 0) {
    errnum = errno;
  }
  if (errnum != 0) throw os_error("cannot write " + path_, errnum);
  pending_ = false;
}

void write_file(const std::string& path, std::string_view data, mode_t mode) {
  AtomicFile file(path, mode);
  file.write(data);
  file.commit();
}

std::uint64_t random_word() { return parse_unsigned(random_hex(8), 16).value_or(0); }

std::string random_hex(std::size_t bytes) {
  std::vector<std::byte> random(bytes);
  if (::getrandom(random.data(), bytes, 0) != static_cast<ssize_t>(bytes)) {
    throw os_error("cannot get random bytes");
  }
  return to_hex(random);
}

}  // namespace oprof
