#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// What /proc/PID/stat says.
struct ProcessStat {
  std::string comm;
  std::uint32_t parent_pid = 0;
  bool kernel_thread = false;
  bool exiting = false;
  bool zombie = false;  // The main thread has ended; others may still run.
  std::uint32_t threads = 1;
  Nanoseconds start_since_boot = 0;  // To 10 ms.
  std::uint64_t text_start = 0;      // Of its program.
  std::uint64_t text_end = 0;
  std::uint64_t stack_start = 0;
};

std::optional<ProcessStat> parse_process_stat(std::string_view text);
// Of a directory such as /proc/1. Nothing if it is gone.
std::optional<ProcessStat> read_process_stat(const std::string& directory);
// /proc counts time in these.
Nanoseconds from_clock_ticks(std::uint64_t ticks);

}  // namespace oprof
