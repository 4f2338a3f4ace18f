#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

// "0-3,8" as sorted, distinct numbers.
std::optional<std::vector<int>> parse_cpu_list(std::string_view text);
std::string format_cpu_list(const std::vector<int>& cpus);

// Read afresh at each call.
std::vector<int> online_cpus();
// Every CPU that may ever come online.
std::vector<int> possible_cpus();

}  // namespace oprof
