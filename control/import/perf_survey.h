// What must be known of a perf.data before its first record is replayed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "control/import/perf_records.h"

namespace oprof {

struct PerfSurvey {
  struct KeptRecord {
    std::size_t event = 0;
    std::string bytes;
  };
  // Time that a thread was blocked at one stack, over the whole run.
  struct WaitSum {
    std::size_t event = 0;
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::uint64_t weight = 0;
    std::vector<std::uint64_t> callchain;
    TimeRange life;  // The thread's, within the recording.
  };

  // Names the recording by one of its samples, so that a copy has the same name even if it was cut
  // off or went through `perf inject`. Empty if the samples have no times.
  std::string id;
  std::uint64_t samples = 0;
  std::set<std::size_t> sampled_events;
  std::set<std::size_t> events_with_stacks;
  bool has_kernel_samples = false;
  bool system_wide = false;
  TimeRange times;  // From the first record's to the last's.

  // The tasks and mappings that were there before, wherever in the file perf put them. Each
  // process's program comes before its other mappings.
  std::vector<KeptRecord> preamble;
  std::vector<WaitSum> wait_sums;  // By the end of their thread's life.
  // Paths that stood for several files, as in two containers.
  std::set<std::string, std::less<>> ambiguous_paths;
  std::string kernel_build_id;  // Hexadecimal; empty if perf did not note it.
  std::string kernel_anchor;    // Such as _text.
  std::uint64_t kernel_anchor_address = 0;
  PerfShortfall shortfall;
};

// `is_known` says whether an id is in use already. If one of the file's is, that is taken.
PerfSurvey survey_perf_file(const PerfFile& file,
                            const std::function<bool(const std::string& id)>& is_known);

// By its name alone: it is a file, and no shared library.
bool may_be_program(std::string_view path);

}  // namespace oprof
