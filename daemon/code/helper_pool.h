// Any user can write binaries and JIT maps, so they are parsed in another process: one without
// privileges, in a sandbox, with limits on its time and memory, whose death costs the names of one
// file.
#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "daemon/parser/binary_parser.h"
#include "libop/base/unique_fd.h"

namespace oprof {

struct ParseOutcome {
  std::unique_ptr<ParsedBinary> parsed;
  ImageFault fault = ImageFault::kNone;
};

struct JitOutcome {
  JitEntries found;
  ImageFault fault = ImageFault::kNone;
};

// Starts a helper for each caller at a time. In a program that never called
// run_image_helper_if_asked(), such as a unit test, files are parsed on the caller's thread.
class HelperPool {
 public:
  HelperPool() = default;
  HelperPool(const HelperPool&) = delete;
  HelperPool& operator=(const HelperPool&) = delete;
  ~HelperPool() { stop(); }

  // Blocks until the helper answers, has stalled for ten seconds, or has used as much CPU time
  // and a second more for each 100 MiB.
  ParseOutcome read_binary(int fd, const ParseRequest& request);
  JitOutcome read_jit(int fd, const JitRequest& request);
  // What needs_of_units() gives, not joined. Nothing if they cannot be read.
  std::optional<FileRanges> read_unit_needs(int fd, std::uint64_t member_at,
                                            std::span<const AddressRange> units);
  // Ends helpers that have had no work for a while, which gives their memory back.
  void retire_idle();
  void stop();
  [[nodiscard]] Nanoseconds cpu_time() const;

 private:
  struct Helper {
    pid_t pid = 0;
    UniqueFd socket;
    bool busy = false;
    bool killed = false;
    Nanoseconds last_used = 0;
    Nanoseconds cpu_time = 0;
  };

  ImageFault parse(int fd, const ParseRequest& request, UniqueFd& memfd);
  ImageFault ask(int fd, const ParseRequest& request, int memfd);
  Helper* acquire();  // On failure, see errno.
  void reap(bool wait);

  mutable std::mutex mutex_;
  std::list<Helper> helpers_;
  Nanoseconds ended_cpu_time_ = 0;
  bool stopped_ = false;
};

}  // namespace oprof
