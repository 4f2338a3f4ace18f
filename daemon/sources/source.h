// Where samples come from. Each folder here has one kind of source, which
// daemon/collector/source_set.cpp lists.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "daemon/recorder/batch.h"
#include "daemon/recorder/slice_builder.h"
#include "daemon/recorder/totals.h"
#include "daemon/rings/ring_set.h"
#include "daemon/settings/sampling_settings.h"
#include "libop/ipc/status_page.h"

struct bpf_link;

namespace oprof {

class BpfObject;

struct Target {
  enum class Kind : std::uint8_t {
    kSystem,
    kProcess,  // A running process, with its descendants.
    kCommand,  // A child that waits to exec until start() has returned, with its descendants.
  };
  Kind kind = Kind::kSystem;
  pid_t pid = 0;
};

// Where programs that preload libopheap.so find the recorder.
struct HeapListening {
  std::vector<std::string> sockets;  // Paths, or abstract names after "@". None for no heaps.
  // Its events were asked for, so a socket that cannot be had is an error.
  bool is_asked_for = false;
  std::uint64_t interval = 0;  // What the programs were told to sample by, if anything.
};

// The place of an event that is not in the settings, and enters a catalog with its first count.
inline constexpr std::size_t kUnlistedEvent = ~std::size_t{0};

// For the time of opening. Each source picks its own events from the settings.
struct SourceConfig {
  SamplingSettings settings;
  Target target;
  HeapListening heap;
  RingScope scope;
  bool cgroup_ids = false;
  bool command_runs_scripts = false;
  std::string command;  // The first word of a target that is a command.
  // Gives the event's number, for its samples. `place` is its position in the settings.
  std::function<std::uint32_t(std::size_t place, const Event&)> add_event;
  // The target's as of now. The recorder drops what lies outside the target anyway.
  std::function<std::vector<pid_t>()> list_processes;
  // For loaded BPF programs that capture script frames, as CaptureProgram::follow().
  std::function<std::shared_ptr<void>(const BpfObject&, const bpf_link* iterator)> follow_scripts;
};

// What the collector plans by. Rates are those asked for, on one busy CPU, as far as known.
struct SourceTraits {
  double samples_per_second = 0;
  double kernel_percent = 0;
  Nanoseconds time_to_fill = 0;  // The least in which a ring can fill; 0 if that is not known.
  bool copies_stacks = false;
  bool needs_polling = false;  // It has samples of which its descriptors do not tell.
};

// Counted since the collector was made. Of the notices, each was also logged once.
struct CollectorStatistics : DaemonStatus {
  // What the first timer event adds up to, or else the CPU clock; -1 if neither ran.
  Nanoseconds sampled_cpu_time = -1;
  Nanoseconds clock_period = 0;  // That timer's, as it is now.
  bool per_cpu = true;           // False where only inherited events were allowed.
  std::uint32_t workers = 0;
  std::uint64_t traced = 0;
  std::vector<Loss> trace_losses;
  std::uint64_t heap_programs = 0;  // That have sent a ring.
};

class SampleSource;
using Sources = std::vector<std::unique_ptr<SampleSource>>;

// It is opened stopped. All later calls come from the thread that drains.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  [[nodiscard]] virtual SourceTraits traits() const = 0;
  virtual void start() = 0;
  // Its last samples come with the next drain. `successors` are about to take over, if any.
  virtual void stop(const Sources& successors) = 0;
  // They become readable when a drain is urgent.
  [[nodiscard]] virtual std::vector<int> poll_descriptors() const = 0;
  // Likewise, for what `time_to_fill` does not foresee. -1 if there is none.
  [[nodiscard]] virtual int doorbell_fd() const { return -1; }
  // Adds its samples from before the batch's horizon, and returns its watermark: the time up to
  // which it has given all. With `settle`, as before each commit, it must hold nothing back.
  virtual Nanoseconds drain(Batch& batch, bool settle) = 0;
  // The next drain is to give a trace the events that have begun and not ended.
  virtual void list_unfinished() {}
  // The batch has been recorded, and points to nothing any more. Losses may still be added.
  virtual void release(Batch&) {}
  // Adds its part.
  virtual void describe(const Totals& totals, CollectorStatistics& statistics) const = 0;

  // The rest is for a source that has rates, or something open on each CPU.
  // Sets its rates. `slowdown` is what the overhead budget asks for.
  virtual void govern(Nanoseconds /*elapsed*/, double /*slowdown*/) {}
  // The next govern() cannot wait.
  [[nodiscard]] virtual bool has_burst() const { return false; }
  // What the kernel has spent on its samples since the last call.
  virtual Nanoseconds take_kernel_time() { return 0; }
  // Before a commit: what makes up for the time that it did not count, and what readers must know.
  virtual void end_slice(WeightScale&, std::vector<std::string>& /*notices*/) {}
  virtual void follow_cpus(const CpuChange&, std::vector<std::string>& /*notices*/) {}
};

}  // namespace oprof
