#include "libop/base/error.h"

#include <system_error>
#include <utility>

namespace oprof {

Error::Error(const std::string& cause, std::string fix)
    : std::runtime_error(cause), fix_(std::move(fix)) {}

std::string Error::describe() const {
  return fix_.empty() ? what() : std::string(what()) + "; " + fix_;
}

std::string errno_text(int errnum) { return std::generic_category().message(errnum); }

Error os_error(std::string_view action, int errnum, std::string fix) {
  if (fix.empty()) {
    if (errnum == ENOSPC || errnum == EDQUOT) fix = "free some space on that file system";
    if (errnum == EROFS) fix = "choose a place on a writable file system";
    if (errnum == EMFILE) fix = "raise the limit on open files (ulimit -n)";
    if (errnum == EACCES) fix = "check its permissions, or run as a user who has them";
  }
  return Error(std::string(action) + ": " + errno_text(errnum), std::move(fix));
}

}  // namespace oprof
