#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/collector/flight_recorder.h"
#include "daemon/collector/job_thread.h"
#include "daemon/recorder/recorder.h"
#include "libop/store/session_writer.h"

namespace oprof {

// Runs a SessionWriter on a thread of its own, so that a slow disk never holds up the rings.
// Requests are carried out in order, the last ones as it is destroyed.
class SliceWriter {
 public:
  struct Status {
    std::size_t backlog = 0;  // Requests not yet carried out.
    bool segment_is_full = false;
    std::uint64_t lost_samples = 0;
    WallTime last_commit = 0;
    std::string error;
  };

  SliceWriter(std::string profile_directory, Recording recording,
              std::function<void(const std::string&)> log, std::function<void()> after_seal);

  // The time of a slice that fails is stored once there is room, with its samples as lost.
  std::future<void> commit(Commit commit, bool durable);
  // The next commit must bring a new catalog.
  std::future<void> seal();
  std::future<void> run(std::function<void(SessionWriter&)> action);
  // With a window, traces go to a flight recorder and not to the disk.
  void set_trace(const TraceSettings& settings);
  std::future<void> snapshot(std::string directory, WallTime until);

  [[nodiscard]] Status status() const;

 private:
  void store(Commit& commit, bool durable);
  void carry_over(const TracePart& trace);
  void carry_over(std::span<Slice> slices, const std::string& error);

  SessionWriter writer_;
  std::function<void(const std::string&)> log_;
  std::function<void()> after_seal_;

  // The writing thread's.
  std::vector<Slice> unstored_;  // Without counts; one for each unbroken stretch of time.
  std::vector<Process> unstored_processes_;
  std::vector<TraceGap> unstored_gaps_;
  std::optional<FlightRecorder> flight_;

  mutable std::mutex mutex_;
  Status status_;
  JobThread thread_;
};

}  // namespace oprof
