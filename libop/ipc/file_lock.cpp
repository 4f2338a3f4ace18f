#include "libop/ipc/file_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libop/base/error.h"

namespace oprof {

bool try_lock_file(int fd, const std::string& path) {
  struct flock whole {
    .l_type = F_WRLCK, .l_whence = SEEK_SET
  };
  if (::fcntl(fd, F_OFD_SETLK, &whole) == 0) return true;
  const int errnum = errno;
  if (errnum == EAGAIN || errnum == EACCES) return false;
  throw os_error("cannot lock " + path, errnum, "choose a directory on a local file system");
}

bool is_file_locked(int fd) {
  struct flock whole {
    .l_type = F_RDLCK, .l_whence = SEEK_SET
  };
  return ::fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

bool is_file_at(int fd, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(fd, &opened) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace oprof
