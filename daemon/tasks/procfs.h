// What /proc says of processes. One that is gone gives an empty answer, never an error.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/code/map_records.h"
#include "libop/base/process_stat.h"
#include "libop/base/time.h"

namespace oprof {

struct MachineTimes {
  Nanoseconds busy = 0;
  Nanoseconds idle = 0;
};

// In bytes.
struct MemoryStatus {
  std::uint32_t tid = 0;  // A thread that still has the memory.
  std::uint64_t resident = 0;
  std::uint64_t swapped = 0;
  std::uint64_t high_water = 0;  // The most that was resident, since its last exec.
};

// /proc knows a process's start to this.
inline constexpr Nanoseconds kStartTimeStep = 10 * kMillisecond;

struct ProcessSet {
  std::optional<std::vector<std::uint32_t>> roots;  // None for all processes.
  bool with_descendants = true;
};

// The executable mappings. They point into `maps`.
std::vector<MapRecord> parse_maps(std::string_view maps);
// The path that says most: the unified hierarchy's, unless that is the root on a hybrid host.
std::string parse_cgroup(std::string_view cgroups);

// Tests give it a tree of their own.
class Procfs {
 public:
  explicit Procfs(std::string root = "/proc") : root_(std::move(root)) {}

  // These take no lock that a process can hold; most of the others may hang. Processes come before
  // their descendants, and threads are sorted.
  [[nodiscard]] std::vector<pid_t> processes(const ProcessSet& set) const;
  [[nodiscard]] std::vector<pid_t> threads(const ProcessSet& set) const;
  [[nodiscard]] std::vector<std::uint32_t> threads(std::uint32_t pid) const;
  [[nodiscard]] std::optional<MemoryStatus> memory(std::uint32_t pid) const;

  [[nodiscard]] std::optional<ProcessStat> status(std::uint32_t pid) const;
  // These go through a thread, since a process's own entries are empty once its first has ended.
  [[nodiscard]] std::string comm(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] std::string cgroup(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] bool has_memory(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] std::string maps(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] std::string program(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] std::string command_line(std::uint32_t pid, std::uint32_t tid) const;

  [[nodiscard]] MachineTimes machine_times() const;

 private:
  [[nodiscard]] std::uint32_t parent_of(std::uint32_t pid) const;
  [[nodiscard]] std::string thread_path(std::uint32_t pid, std::uint32_t tid,
                                        std::string_view name) const;
  std::string root_;
};

bool in_initial_pid_namespace();

}  // namespace oprof
