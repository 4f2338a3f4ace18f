// Where the probes of one event go and what they read, for daemon/sources/probes to place them.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "events/probe_values.h"
#include "libop/base/unique_fd.h"
#include "libop/image/elf_file.h"

namespace oprof {

namespace bpf {
#include "events/site_flags.h"
}

// The most that one glob may match. The kernel takes long to remove each probe of its own code.
inline constexpr std::size_t kMostProbedFunctions = 1000;
inline constexpr std::size_t kMostKernelFunctions = 100;
inline constexpr std::size_t kMostTracepoints = 800;  // For all globs together.

struct ProbedFile {
  ElfFile elf;

  // Throws Error unless it is a binary for this machine.
  static std::shared_ptr<const ProbedFile> open(const std::string& path);
  // A probe in the wrong place breaks a program, so this throws Error unless the path still leads
  // to the very file that was read.
  [[nodiscard]] UniqueFd reopen() const;
};

struct ProbeSite {
  std::uint64_t offset = 0;  // In the file, or in the kernel's function.
  std::uint16_t flags = 0;   // site_flags
  // Added to the stack pointer here, it gives that at the start of the call.
  std::int16_t stack_shift = 0;
  std::uint16_t function = 0;  // Positions in the plan.
  std::uint16_t values = 0;
  std::uint64_t semaphore = 0;  // The file offset of a USDT probe's, if it has one.
};

struct ProbedFunction {
  std::vector<std::string> names;  // Mangled.
  bool loops_to_entry = false;     // So its entry may be passed more than once in a call.
  bool jumps_away = false;         // It may end with a jump that cannot be followed.
};

struct ProbePlan {
  std::shared_ptr<const ProbedFile> file;  // Null for the kernel.
  perf_event_attr attr{};                  // The type of its probes, and a tracepoint's id.
  std::vector<ProbeSite> sites;
  std::vector<ProbedFunction> functions;
  std::vector<ProbeValues> values;
  std::vector<std::string> left_out;  // "NAME: REASON"
};

}  // namespace oprof
