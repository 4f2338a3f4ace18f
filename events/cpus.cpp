#include "events/cpus.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kHighestCpu = 65535;

std::vector<int> cpus_in(const std::string& file, int sysconf_name) {
  if (const auto text = try_read_file("/sys/devices/system/cpu/" + file)) {
    if (auto cpus = parse_cpu_list(*text)) return *cpus;
  }
  std::vector<int> cpus(std::max(1L, ::sysconf(sysconf_name)));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

}  // namespace

std::optional<std::vector<int>> parse_cpu_list(std::string_view text) {
  std::vector<int> cpus;
  for (const std::string_view item : split(trim(text), ',')) {
    const auto ends = split(item, '-');
    if (ends.empty() || ends.size() > 2) return std::nullopt;
    const auto first = parse_unsigned(trim(ends.front()), 10);
    const auto last = parse_unsigned(trim(ends.back()), 10);
    if (!first || !last || *first > *last || *last > kHighestCpu) return std::nullopt;
    for (std::uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<int>(cpu));
  }
  if (cpus.empty()) return std::nullopt;
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

std::string format_cpu_list(const std::vector<int>& cpus) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(cpus[first])
                                 : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return join(runs, ",");
}

std::vector<int> online_cpus() { return cpus_in("online", _SC_NPROCESSORS_ONLN); }
std::vector<int> possible_cpus() { return cpus_in("possible", _SC_NPROCESSORS_CONF); }

}  // namespace oprof
