#include "libop/ipc/session_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/file_lock.h"
#include "libop/ipc/process_status.h"

namespace oprof {
namespace {

// SQLite shares a live segment's index through one, and would fail only at the first commit.
void require_shared_mappings(int file, const std::string& directory) {
  void* memory = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) {
    ::munmap(memory, 1);
  } else if (errno == ENODEV || errno == EINVAL) {
    throw Error(fmt::format("cannot record into {}: its file system cannot map a file for writing",
                            directory),
                "choose a --session-dir on another, such as under /tmp; `oparchive` can then "
                "write the profile here");
  }
}

}  // namespace

std::optional<SessionLock> SessionLock::try_take(const std::string& directory, const char* name) {
  const std::string path = directory + "/" + name;
  for (;;) {
    // Private, because anybody who could read the file could also hold a lock on it.
    UniqueFd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!fd) {
      const int errnum = errno;
      throw os_error("cannot lock the session directory " + directory, errnum);
    }
    if (!try_lock_file(fd.get(), path)) return std::nullopt;
    SessionLock lock(path, std::move(fd));
    if (!lock.is_in_place()) continue;  // Its last holder removed it after we had opened it.

    lock.was_stale_ = ::lseek(lock.fd_.get(), 0, SEEK_END) > 0;
    // The pid only informs, so a full disk is no reason to fail.
    const std::string pid = fmt::format("{}\n", ::getpid());
    [[maybe_unused]] const bool named = ::ftruncate(lock.fd_.get(), 0) == 0 &&
                                        ::pwrite(lock.fd_.get(), pid.data(), pid.size(), 0) > 0;
    return lock;
  }
}

SessionLock SessionLock::take(const std::string& directory) {
  std::optional<SessionLock> lock = try_take(directory);
  if (!lock) throw_session_in_use(directory);
  require_shared_mappings(lock->fd_.get(), directory);
  return std::move(*lock);
}

SessionLock::~SessionLock() {
  if (is_in_place()) ::unlink(path_.c_str());
}

bool SessionLock::is_in_place() const { return fd_ && is_file_at(fd_.get(), path_); }

std::string lock_holder(const std::string& directory) {
  return std::string(trim(try_read_file(directory + "/lock").value_or("")));
}

void throw_session_in_use(const std::string& directory) {
  const std::string pid = lock_holder(directory);
  const std::string name = process_status_field(pid, "Name");
  throw Error(fmt::format("the session directory {} is in use by {}", directory,
                          name.empty() ? "another process" : fmt::format("{} (pid {})", name, pid)),
              name == "oprofiled"
                  ? fmt::format("end it with `opcontrol --session-dir={} --shutdown`, or choose "
                                "another --session-dir",
                                directory)
                  : "wait until it ends, or choose another --session-dir");
}

}  // namespace oprof
