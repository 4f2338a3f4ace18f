// Events in order, each with its exact time. The ids refer to a Catalog and a table of tasks.
#pragma once

#include <cstdint>
#include <string_view>

#include "libop/model/slice.h"

namespace oprof {

// Stored: new values go at the end.
enum class TraceKind : std::uint8_t {
  kSample,     // A hit of a timer, counter or probe, named as its event. `value` is its weight.
  kSyscall,    // `value` is its result: a negated errno if it failed.
  kCall,       // A timed function.
  kWait,       // For a lock or for I/O, named as its event.
  kRunning,    // These three are a thread's states, and tile its life.
  kBlocked,    // Up to its wake-up.
  kRunnable,   // It waited for the CPU.
  kWakeup,     // Of the woken thread, on its waker's CPU. `value` is a waking thread's id.
  kInterrupt,  // Of the thread that was interrupted. `value` is a device's IRQ number.
  kSoftirq,
  // process_fork and thread_start, whose `value` is the new id; process_exec; process_exit and
  // thread_exit, whose `value` is the wait status.
  kProcess,
};
inline constexpr TraceKind kLastTraceKind = TraceKind::kProcess;

constexpr std::string_view trace_kind_name(TraceKind kind) {
  constexpr std::string_view kNames[] = {"sample",    "syscall", "call",     "wait",
                                         "running",   "blocked", "runnable", "wakeup",
                                         "interrupt", "softirq", "process"};
  return kNames[static_cast<std::size_t>(kind)];
}

// An event that lasts this long has its stack.
inline constexpr Nanoseconds kLongEvent = kMillisecond;

struct TraceEvent {
  WallTime begin = 0;
  Nanoseconds duration = 0;  // 0 for a moment.
  std::int64_t value = 0;
  StringId name = 0;
  LabelId label = 0;
  TaskId task = 0;
  std::uint32_t cpu = kAnyCpu;  // Where it ended; for kBlocked, where it began.
  LocationId leaf = 0;          // kUnmappedLocation if it has no place in the code.
  StackId callers = 0;
  TraceKind kind = TraceKind::kSample;
  bool has_value = false;
  bool unfinished = false;  // Its thread or the trace ended first, so `duration` is too short.

  [[nodiscard]] WallTime end() const { return begin + duration; }
  bool operator==(const TraceEvent&) const = default;
};

// By begin, and of two that begin together the one that holds the other first.
struct InTraceOrder {
  bool operator()(const TraceEvent& a, const TraceEvent& b) const {
    return a.begin != b.begin ? a.begin < b.begin : a.duration > b.duration;
  }
};

// Events that ended in this time were dropped, of any thread.
struct TraceGap {
  TimeRange range;
  Loss loss;

  bool operator==(const TraceGap&) const = default;
};

}  // namespace oprof
