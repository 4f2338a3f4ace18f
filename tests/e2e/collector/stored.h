// What a session holds, read without a report in between.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/query/read_options.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

struct Stored : Profile {
  explicit Stored(const std::string& session, const std::vector<std::string>& words = {})
      : Profile(open_profiles(parse_specification(words), {.directory = {session}, .quiet = true})
                    .load(Detail::everything())) {}

  template <typename Chosen>
  [[nodiscard]] double sum(std::uint64_t Count::*field, Chosen chosen) const {
    double total = 0;
    for (const Count& count : counts) total += chosen(count) ? count.*field : 0;
    return total;
  }
  [[nodiscard]] double sum(std::uint64_t Count::*field) const {
    return sum(field, [](const Count&) { return true; });
  }
  [[nodiscard]] const std::string& function_of(const Count& count) const {
    return symbols[locations[count.leaf].symbol].name;
  }
  [[nodiscard]] double seconds_in(const std::string& function) const {
    return sum(&Count::weight, [&](const Count& count) { return function_of(count) == function; }) /
           kSecond;
  }
  [[nodiscard]] std::uint64_t lost(LossCause cause) const {
    for (const Loss& loss : losses) {
      if (loss.cause == cause) return loss.count;
    }
    return 0;
  }
  [[nodiscard]] bool has_notice(const std::string& words) const {
    for (const std::string& notice : notices) {
      if (notice.find(words) != std::string::npos) return true;
    }
    return false;
  }
};

// The number after `name` in a workload's output.
inline double printed_number(const std::string& output, const std::string& name) {
  return std::stod(output.substr(output.find(name + " ") + name.size()));
}

}  // namespace oprof::test
