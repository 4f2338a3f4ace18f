#pragma once

#include <sys/types.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/unique_fd.h"

namespace oprof {

// A log that never takes more than twice `limit`: a full one becomes PATH.1. Any thread may
// write. A line that cannot be written is dropped, since a full disk must not end the writer.
class LogFile {
 public:
  // Only we and `readers` may read it. With `echo`, each line goes to stderr as well.
  LogFile(std::string path, std::optional<gid_t> readers, bool echo = false,
          std::uint64_t limit = 512 << 10);

  void write(std::string_view line);
  // Without the time, for the closing counters that scripts read.
  void write_plain(std::string_view line);
  void reopen();

 private:
  void open();
  void append(const std::string& prefix, std::string_view line);

  std::string path_;
  std::optional<gid_t> readers_;
  bool echo_;
  std::uint64_t limit_;
  std::mutex mutex_;
  UniqueFd file_;
};

}  // namespace oprof
