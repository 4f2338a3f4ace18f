#include "control/operf/closing.h"

#include <fmt/format.h>

#include <algorithm>

namespace oprof {
namespace {

// Under this many expected samples, chance alone explains a shortfall.
constexpr double kSamplesToJudge = 20;

double seconds_of(Nanoseconds time) {
  return static_cast<double>(time) / static_cast<double>(kSecond);
}

struct SampledTime {
  double seconds = 0;
  double period = 0;
  bool estimated = false;
  Event event;
};

// From a timer, or else from a counter whose period the kernel steers to a rate.
std::optional<SampledTime> sampled_time(const RunFacts& facts) {
  const auto& events = facts.settings.events;
  for (const ResolvedEvent& resolved : events) {
    const Event& event = resolved.event;
    if (event.kind != EventKind::kTimer || facts.statistics.sampled_cpu_time < 0) continue;
    const double period = event.frequency_hz != 0
                              ? 1.0 / event.frequency_hz
                              : seconds_of(static_cast<Nanoseconds>(event.count));
    return SampledTime{seconds_of(facts.statistics.sampled_cpu_time), period, false, event};
  }
  for (const ResolvedEvent& resolved : events) {
    if (resolved.event.kind != EventKind::kHardware || resolved.event.frequency_hz == 0) continue;
    for (const RunningEvent& running : facts.statistics.events) {
      if (running.spec != resolved.spec || running.share_running <= 0) continue;
      const double period = 1.0 / resolved.event.frequency_hz / running.share_running;
      return SampledTime{static_cast<double>(running.samples) * period, period, true,
                         resolved.event};
    }
  }
  return std::nullopt;
}

void explain_shortfall(std::vector<std::string>& lines, const RunFacts& facts,
                       const SampledTime& sampled) {
  const double in_kernel = seconds_of(facts.command->system_time);
  const double used = seconds_of(facts.command->user_time) + in_kernel;
  if (used < kSamplesToJudge * sampled.period) {
    lines.emplace_back(
        "The command was too short for a profile: give it more work, or raise the "
        "rate, as in -e TIMER:10000Hz -g.");
    return;
  }
  double missing = used - sampled.seconds;
  if (missing < 0.1 * used || !sampled.event.user) return;
  if (!facts.saw_kernel || !sampled.event.kernel) {
    const double unseen = std::min(missing, in_kernel);
    if (!facts.saw_kernel && unseen >= 0.02 * used) {
      lines.push_back(
          fmt::format("Not sampled: {:.2f} s in the kernel, which only root may see.", unseen));
    }
    missing -= unseen;
  }
  if (!facts.statistics.per_cpu && missing >= 0.05 * used) {
    lines.push_back(fmt::format(
        "Not sampled: {:.2f} s, most likely in short processes and threads, since each starts its "
        "sampling period afresh. Run operf as root to see them.",
        missing));
  }
}

}  // namespace

std::vector<std::string> closing_lines(const RunFacts& facts) {
  const std::uint64_t count = facts.statistics.samples;
  const std::string samples = fmt::format("{} sample{}", count, count == 1 ? "" : "s");
  const std::optional<SampledTime> sampled = sampled_time(facts);
  const char* about = sampled && sampled->estimated ? "about " : "";
  if (!facts.command) {
    if (!sampled) return {fmt::format("Took {}.", samples)};
    return {
        fmt::format("Sampled {}{:.2f} s of CPU time, in {}.", about, sampled->seconds, samples)};
  }
  const double used = seconds_of(facts.command->user_time + facts.command->system_time);
  if (!sampled)
    return {fmt::format("Took {} in the command's {:.2f} s of CPU time.", samples, used)};

  std::vector<std::string> lines;
  explain_shortfall(lines, facts, *sampled);
  const double percent = used > 0 ? std::min(100 * sampled->seconds / used, 100.0) : 0;
  const int decimals = used < 0.1 ? 3 : 2;
  lines.push_back(
      fmt::format("Sampled {}{:.0f}% of the command's CPU time ({:.{}f} s of {:.{}f} s), in {}.",
                  about, percent, sampled->seconds, decimals, used, decimals, samples));
  return lines;
}

bool lost_many(const CollectorStatistics& statistics) {
  return statistics.lost_samples() * 10000 > statistics.samples + statistics.lost_samples();
}

}  // namespace oprof
