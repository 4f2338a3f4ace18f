#pragma once

#include <string>
#include <utility>

#include "libop/base/error.h"

namespace oprof {

// An Error for which a command exits with a documented status other than 1.
class ErrorWithStatus : public Error {
 public:
  ErrorWithStatus(int status, const std::string& cause, std::string fix)
      : Error(cause, std::move(fix)), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

}  // namespace oprof
