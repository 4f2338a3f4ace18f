#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "libop/base/time.h"

namespace oprof {

// The longest that a sample waits for an image to be found and read, and a little.
inline constexpr Nanoseconds kLongestImageWait = 25 * kSecond;

struct ImageSettings {
  std::string keep_directory;                    // DIR/images. Empty to keep no copies.
  std::uint64_t keep_limit = ~std::uint64_t{0};  // For the copies of the last hour's binaries.
  std::string vmlinux;                           // Empty for /proc/kallsyms.
  // For records made earlier or elsewhere: /proc is not asked, and files are taken by path and
  // checked by build id.
  bool offline = false;
  std::string kernel_build_id;  // Offline: that of the kernel that ran.
  std::uint16_t machine = 0;    // Offline: the recording machine's e_machine, if it is not ours.
  std::function<void(const std::string& line)> log;  // Called from any thread.
};

}  // namespace oprof
