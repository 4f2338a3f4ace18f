#include "libop/base/file_streams.h"

#include <sys/stat.h>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/readers.h"

namespace oprof {

constexpr std::size_t kStreamBlockBytes = 1 << 17;

UniqueFd open_for_reading(const std::string& path) {
  UniqueFd fd = open_regular_file(path);
  if (fd) return fd;
  const int errnum = errno;
  if (errnum == EINVAL) throw Error("cannot read " + path + ": it is not a regular file");
  throw os_error("cannot read " + path, errnum, errnum == ENOENT ? "check the path" : "");
}

std::uint64_t size_of_file(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 ? status.st_size : 0;
}

std::string_view read_some(int fd, std::string& buffer, const std::string& name) {
  for (;;) {
    const ssize_t got = ::read(fd, buffer.data(), buffer.size());
    if (got >= 0) return {buffer.data(), static_cast<std::size_t>(got)};
    if (const int errnum = errno; errnum != EINTR) throw os_error("cannot read " + name, errnum);
  }
}

void read_in_blocks(const std::string& path, const std::function<void(std::string_view)>& take) {
  const UniqueFd fd = open_for_reading(path);
  std::string buffer(kStreamBlockBytes, '\0');
  for (std::string_view block; !(block = read_some(fd.get(), buffer, path)).empty();) take(block);
}

void copy_file(const std::string& from, const std::string& to) {
  copy_file(open_for_reading(from).get(), from, to);
}

void copy_file(int fd, const std::string& from, const std::string& to) {
  struct stat status {};
  ::fstat(fd, &status);
  make_directories(parent_directory(to));
  AtomicFile copy(to, mode_for(readers_of(from), (status.st_mode & 0755) | 0600));
  std::string buffer(kStreamBlockBytes, '\0');
  for (std::string_view block; !(block = read_some(fd, buffer, from)).empty();) copy.write(block);
  const timespec times[] = {status.st_atim, status.st_mtim};
  ::futimens(copy.fd(), times);
  copy.commit();
}

}  // namespace oprof
