#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace oprof {

// The one exception type. what() is the cause; fix() says what to do, where we know.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string fix = {});

  [[nodiscard]] const std::string& fix() const { return fix_; }
  // Cause and fix on one line, for logs and warnings.
  [[nodiscard]] std::string describe() const;

 private:
  std::string fix_;
};

std::string errno_text(int errnum);

// "ACTION: No such file or directory", with the fix that errnum implies if none is given.
Error os_error(std::string_view action, int errnum = errno, std::string fix = {});

}  // namespace oprof
