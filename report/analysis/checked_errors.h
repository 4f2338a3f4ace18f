#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// All that a checker found of one kind at one stack, in whichever process or run.
struct CheckedError {
  const Count* first = nullptr;  // Its place, and its remarks.
  std::string_view kind;
  std::string_view message;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;  // Leaked.
};

// The most frequent errors first, and then the largest leaks.
std::vector<CheckedError> sum_errors(const Profile& profile);

}  // namespace oprof
