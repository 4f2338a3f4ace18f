#include "report/analysis/machine_spikes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "libop/base/text.h"
#include "report/analysis/memory_growth.h"
#include "report/analysis/tunables.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLeastMemorySpike = 64 << 20;
constexpr std::ptrdiff_t kProcessesOfAHabit = 4;

// `rises` are those of all processes of its name.
bool is_unusual_rise(const MemoryRise& rise, const std::vector<std::uint64_t>& rises) {
  if (rise.size() < std::max(kLeastMemorySpike, rise.from / 4)) return false;
  // Each run of a compiler takes as much.
  const auto is_alike = [&](std::uint64_t other) { return 2 * other >= rise.size(); };
  return rise.from != 0 || std::ranges::count_if(rises, is_alike) < kProcessesOfAHabit;
}

}  // namespace

std::vector<MachineSpike> machine_spikes(const Profile& profile) {
  const std::vector<MemoryGrowth> all = memory_growth(profile);
  std::map<std::string_view, std::vector<std::uint64_t>> rises;
  for (const MemoryGrowth& one : all) rises[one.process->name].push_back(one.rise.size());

  std::vector<MachineSpike> spikes;
  for (const MemoryGrowth& one : all) {
    const ProcessMemory& process = *one.process;
    const auto add = [&](std::string_view kind, TimeRange time, const std::string& what) {
      spikes.push_back({kind, time,
                        fmt::format("{} ({}) {}", printable(process.name), process.pid, what),
                        &process, one.rise.to, one.rise.from});
    };
    if (process.oom_killed != 0) {
      add("oom_kill", {process.oom_killed, process.oom_killed},
          "was killed for lack of memory (OOM)");
    }
    if (is_unusual_rise(one.rise, rises[process.name])) {
      add("memory", one.rise.time,
          fmt::format("grew in memory from {} to {}", format_size(one.rise.from),
                      format_size(one.rise.to)));
    }
  }
  std::ranges::stable_sort(spikes, {},
                           [](const MachineSpike& it) { return it.kind != "oom_kill"; });
  for (const TunableChange& change : tunable_changes(profile)) {
    spikes.push_back({"tunable", {change.after->time, change.after->time}, change.describe()});
  }
  return spikes;
}

}  // namespace oprof
