// What was counted. The numbers of these enumerations are stored, so new values go at the end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace oprof {

// What takes an event's samples. Reports ask for its Measure instead.
enum class EventKind : std::uint8_t {
  kTimer,
  kHardware,
  kSoftware,
  kProbe,  // A tracepoint, uprobe, kprobe or watchpoint.
  kOffCpu,
  kSyscallTime,
  kLockWait,
  // A timer without stacks that runs beside events which are no clock, only to tell CPU time.
  kCpuClock,
  // Calls on files and sockets: their time, and the bytes that they moved.
  kIoTime,
  kIoRead,
  kIoWritten,
  kHeapAllocated,
  kHeapLive,
  kHeapPeak,
  kIrqTime,   // In interrupt handlers and softirqs.
  kCallTime,  // A sample is a call of a probed function, and its weight that call's self time.
  // Other tools' results, each of which may state its own Measure.
  kSimulated,  // What a model of the CPU counted, and no hardware.
  kCoverage,   // How often a line ran, perhaps never.
  kChecked,    // The errors that a checker found, and their bytes.
  kImported,   // Any other count from another tool's file.
};
inline constexpr EventKind kLastEventKind = EventKind::kImported;

constexpr bool is_io(EventKind kind) {
  return kind == EventKind::kIoTime || kind == EventKind::kIoRead || kind == EventKind::kIoWritten;
}
constexpr bool is_wait(EventKind kind) {
  return kind == EventKind::kOffCpu || kind == EventKind::kSyscallTime ||
         kind == EventKind::kLockWait || is_io(kind);
}
constexpr bool is_heap(EventKind kind) {
  return kind == EventKind::kHeapAllocated || kind == EventKind::kHeapLive ||
         kind == EventKind::kHeapPeak;
}
constexpr bool is_timer(EventKind kind) {
  return kind == EventKind::kTimer || kind == EventKind::kCpuClock;
}
constexpr bool is_sampled_by_kernel(EventKind kind) {
  return kind == EventKind::kTimer || kind == EventKind::kHardware || kind == EventKind::kSoftware;
}

enum class Unit : std::uint8_t { kEvents, kNanoseconds, kBytes };
inline constexpr Unit kLastUnit = Unit::kBytes;

constexpr std::string_view unit_name(Unit unit) {
  return unit == Unit::kEvents ? "events" : unit == Unit::kBytes ? "bytes" : "nanoseconds";
}

// What an event's weights mean.
struct Measure {
  Unit unit = Unit::kEvents;
  // A sample stands for many occurrences, so it is shown as samples and has sampling noise. Else
  // each weight was measured, and is shown as it is.
  bool sampled = true;
  // Like live memory, it does not add up over time: see LatestLevels.
  bool is_level = false;

  static constexpr Measure of(EventKind kind) {
    switch (kind) {
      case EventKind::kTimer:
      case EventKind::kCpuClock:
        return {Unit::kNanoseconds};
      case EventKind::kHardware:
      case EventKind::kSoftware:
      case EventKind::kProbe:
        return {Unit::kEvents};
      case EventKind::kOffCpu:
      case EventKind::kSyscallTime:
      case EventKind::kLockWait:
      case EventKind::kIoTime:
      case EventKind::kIrqTime:
      case EventKind::kCallTime:
        return {Unit::kNanoseconds, /*sampled=*/false};
      case EventKind::kIoRead:
      case EventKind::kIoWritten:
      case EventKind::kHeapAllocated:
        return {Unit::kBytes, /*sampled=*/false};
      case EventKind::kHeapLive:
      case EventKind::kHeapPeak:
        return {Unit::kBytes, /*sampled=*/false, /*is_level=*/true};
      case EventKind::kSimulated:
      case EventKind::kCoverage:
      case EventKind::kChecked:
      case EventKind::kImported:
        break;
    }
    return {Unit::kEvents, /*sampled=*/false};
  }
  bool operator==(const Measure&) const = default;
};

struct Event {
  std::string name;  // What really ran: "TIMER" for a hardware event that fell back.
  std::string description;
  std::string requested;  // What was asked for, if it was something else.
  EventKind kind = EventKind::kTimer;
  std::uint64_t count = 0;         // Weight per sample as configured; 0 if only a rate was.
  std::uint32_t frequency_hz = 0;  // Samples a second, if that is how it was configured.
  std::uint64_t unit_mask = 0;
  std::string unit_mask_name;
  bool kernel = true;
  bool user = true;
  std::uint32_t stack_depth = 0;  // 0 without stacks.
  Measure measure = Measure::of(kind);

  [[nodiscard]] bool measures_waiting() const { return is_wait(kind); }
  [[nodiscard]] bool measures_cpu_time() const { return is_timer(kind); }
  // It counts things that programs do one by one, rather than time or cycles.
  [[nodiscard]] bool counts_hits() const {
    return kind == EventKind::kSoftware || kind == EventKind::kProbe;
  }
  [[nodiscard]] bool weighs_time() const { return measure.unit == Unit::kNanoseconds; }
  [[nodiscard]] std::string_view unit() const { return unit_name(measure.unit); }
  // What sets it apart from other events of its name, whatever its rate: "TIMER", or "TIMER:0:0:1"
  // with a unit mask and modes.
  [[nodiscard]] std::string setting() const {
    if (unit_mask == 0 && kernel && user) return name;
    return name + ":" + std::to_string(unit_mask) + (kernel ? ":1" : ":0") + (user ? ":1" : ":0");
  }
  bool operator==(const Event&) const = default;
};

}  // namespace oprof
