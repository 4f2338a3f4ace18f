#include "libop/base/process_stat.h"

#include <unistd.h>

#include <vector>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

Nanoseconds from_clock_ticks(std::uint64_t ticks) {
  static const Nanoseconds kTickLength = kSecond / sysconf(_SC_CLK_TCK);
  return static_cast<Nanoseconds>(ticks) * kTickLength;
}

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  constexpr std::uint64_t kExitingFlag = 0x4;
  constexpr std::uint64_t kKernelThreadFlag = 0x00200000;
  // Fields are numbered as in proc(5). The second is the name, which may hold anything.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return {};
  const std::vector<std::string_view> words = split_words(text.substr(close + 1));
  if (words.size() < 20) return {};
  const auto field = [&](std::size_t number) {
    return number - 3 < words.size() ? parse_unsigned(words[number - 3], 10).value_or(0) : 0;
  };
  return ProcessStat{.comm = std::string(text.substr(open + 1, close - open - 1)),
                     .parent_pid = static_cast<std::uint32_t>(field(4)),
                     .kernel_thread = (field(9) & kKernelThreadFlag) != 0,
                     .exiting = (field(9) & kExitingFlag) != 0,
                     .zombie = words[0] == "Z" || words[0] == "X",
                     .threads = static_cast<std::uint32_t>(field(20)),
                     .start_since_boot = from_clock_ticks(field(22)),
                     .text_start = field(26),
                     .text_end = field(27),
                     .stack_start = field(28)};
}

std::optional<ProcessStat> read_process_stat(const std::string& directory) {
  return parse_process_stat(try_read_file(directory + "/stat").value_or(""));
}

}  // namespace oprof
