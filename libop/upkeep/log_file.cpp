#include "libop/upkeep/log_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cstdio>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/base/time.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestLogLine = 1000;

// A pipe that nobody reads must not hold up the thread that drains the rings.
bool stderr_has_room() {
  pollfd state{STDERR_FILENO, POLLOUT, 0};
  return ::poll(&state, 1, 0) > 0 && state.revents == POLLOUT;
}

}  // namespace

LogFile::LogFile(std::string path, std::optional<gid_t> readers, bool echo, std::uint64_t limit)
    : path_(std::move(path)), readers_(readers), echo_(echo), limit_(limit) {
  open();
}

void LogFile::open() {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  file_.reset(::open(path_.c_str(), kFlags, 0600));
  const bool shared = readers_ && ::fchown(file_.get(), static_cast<uid_t>(-1), *readers_) == 0;
  ::fchmod(file_.get(), shared ? 0640 : 0600);
}

void LogFile::reopen() {
  const std::lock_guard lock(mutex_);
  open();
}

void LogFile::write(std::string_view line) { append(format_time(wall_now()) + " ", line); }
void LogFile::write_plain(std::string_view line) { append("", line); }

void LogFile::append(const std::string& prefix, std::string_view line) {
  line = line.substr(0, kLongestLogLine);
  const std::string text = prefix + printable(line) + "\n";
  const std::lock_guard lock(mutex_);
  if (echo_ && stderr_has_room()) note(line);
  if (!file_) open();
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  if (size > 0 && size + text.size() > limit_) {
    if (::rename(path_.c_str(), (path_ + ".1").c_str()) != 0) ::unlink(path_.c_str());
    open();
  }
  [[maybe_unused]] const ssize_t written = ::write(file_.get(), text.data(), text.size());
}

}  // namespace oprof
