#pragma once

#include <string>

#include "events/probes.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {

inline bool kernel_has_probes() {
  Probes probes({});
  return probes.obstacle(EventSource::kUprobe).empty() &&
         probes.obstacle(EventSource::kWatchpoint).empty() &&
         probes.is_tracepoint("syscalls", "sys_enter_getpriority");
}

#define NEEDS_PROBES()                            \
  NEEDS_ROOT();                                   \
  SKIP_UNLESS(::oprof::test::kernel_has_probes(), \
              "this kernel lacks uprobes, watchpoints or system call tracepoints")

// tests/workloads/known-counts.c, and the events that it causes.
struct KnownCounts {
  TempDir directory;
  std::string program = build_workload(directory, "known-counts.c", "-O2 -g -no-pie -pthread");
  std::string tracepoint = "syscalls:sys_enter_getpriority";
  std::string uprobe = "uprobe:" + program + ":probed";
  std::string watchpoint = "mem:0x200000000/8:w";
  std::string probes = tracepoint + "," + uprobe + "," + watchpoint;
};

// Whether a gated workload has stopped itself.
inline bool is_stopped(pid_t pid) {
  const auto stat = try_read_file("/proc/" + std::to_string(pid) + "/stat");
  return stat && stat->find(") T ") != std::string::npos;
}

}  // namespace oprof::test
