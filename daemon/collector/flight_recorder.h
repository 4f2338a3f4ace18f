#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "daemon/recorder/recorder.h"
#include "daemon/recorder/trace_settings.h"
#include "libop/store/recording.h"

namespace oprof {

// Keeps the latest commits in memory, with their traces, to be saved on demand. It must be given
// each commit from the start of a segment on.
class FlightRecorder {
 public:
  void configure(const TraceSettings& settings) { settings_ = settings; }
  // Takes the commit's trace. `number` is its first slice's among the recording's commits.
  void keep(Commit& commit, std::uint64_t number);
  void end_segment() { names_.reset(); }

  // Writes the window before `until` as a profile. Events that reach into it are whole.
  void save(const std::string& directory, Recording recording, WallTime until) const;

 private:
  // Of one segment.
  struct Names {
    Catalog catalog;
    std::map<std::pair<std::uint32_t, WallTime>, Process> processes;
  };
  struct Kept {
    std::shared_ptr<const Names> names;
    std::uint64_t number = 0;
    std::vector<Slice> slices;
    TracePart trace;
    std::uint64_t bytes = 0;
  };

  TraceSettings settings_;
  std::shared_ptr<Names> names_;
  std::deque<Kept> kept_;
  std::uint64_t bytes_ = 0;
  std::vector<TraceBlock> going_on_;  // At the end of the last commit.
};

}  // namespace oprof
