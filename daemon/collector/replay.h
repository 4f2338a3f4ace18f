// Runs recorded perf records through a Recorder.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/collector/config.h"
#include "daemon/sources/waits/wait_sample.h"
#include "libop/base/byte_reader.h"

namespace oprof {

struct ReplayEvent {
  Event event;  // With its stack_depth; 0 drops the stacks.
  perf_event_attr attr{};
  std::vector<std::uint64_t> ids;  // Its sample ids. They may be left out if it is the only one.
};

struct ReplayConfig {
  std::vector<ReplayEvent> events;
  std::vector<std::size_t> event_order;  // A report's columns, as positions in `events`.
  std::string session_directory;         // Binaries are kept under its images/.
  std::string profile_directory;         // Where the segments go.
  Recording recording;
  bool keep_images = true;
  WallTime clock_offset = 0;  // Added to a record's time, it gives the wall-clock time.
  std::string vmlinux;
  std::string kernel_build_id;  // Hexadecimal. The kernel's own mmap record often has none.
  std::uint16_t machine = 0;    // The recording machine's e_machine; 0 for this one's.
  unsigned workers = 0;         // Threads that unwind beside the caller's.
  std::function<void(const std::string& line)> log;
};

// No process is looked up in /proc. Files are found by path, and checked against the records.
class Replay {
 public:
  explicit Replay(ReplayConfig config);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  // Whole records, aligned and back to back, in any order; types that we do not use are skipped.
  // The bytes are not copied, and must stay until flush() has passed their time. Throws Error if a
  // record overruns them.
  void add(Bytes records);
  // Its event is a position in ReplayConfig::events.
  void add(const WaitSample& wait);
  void notice(const std::string& sentence);
  // Takes in all that was added with a time before `time`, in order of time.
  void flush(std::uint64_t time = ~std::uint64_t{0});
  // Flushes, commits and seals. `losses` are those that no record told of.
  CollectorStatistics finish(const std::vector<Loss>& losses = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oprof
