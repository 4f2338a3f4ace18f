// What ocount was asked to do.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

enum class CountScope { kCommand, kSystem, kCpus, kProcesses, kThreads };
enum class CountFormat { kTable, kBrief, kJson };

struct CountRequest {
  CountScope scope = CountScope::kCommand;
  std::vector<int> ids;  // The CPUs, processes or threads.
  // With any other scope, the command only sets how long to count.
  std::vector<std::string> command;
  std::vector<std::string> events;
  bool separate = false;  // A row for each CPU or thread.
  Nanoseconds interval = 0;
  std::uint64_t intervals = 0;  // 0 for no limit.
  Nanoseconds duration = 0;
  std::uint64_t runs = 1;
  CountFormat format = CountFormat::kTable;
  std::string output_file;
  bool verbose = false;

  [[nodiscard]] bool counts_cpus() const {
    return scope == CountScope::kSystem || scope == CountScope::kCpus;
  }
};

// Nothing once --help, --usage or --version has been answered. Throws Error.
std::optional<CountRequest> parse_count_request(int argc, const char* const* argv);

}  // namespace oprof
