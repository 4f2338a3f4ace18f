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
  bool user = true;  // The modes that the clock was asked to see.
  bool kernel = true;
};

// From the first timer, or else from the clock that runs beside a counter.
std::optional<SampledTime> sampled_time(const RunFacts& facts) {
  if (facts.statistics.sampled_cpu_time < 0) return std::nullopt;
  SampledTime time{seconds_of(facts.statistics.sampled_cpu_time),
                   seconds_of(facts.statistics.clock_period)};
  for (const ResolvedEvent& resolved : facts.settings.events) {
    if (resolved.event.kind != EventKind::kTimer) continue;
    time.user = resolved.event.user;
    time.kernel = resolved.event.kernel;
    break;
  }
  return time;
}

// Otherwise a single wait, allocation or hit of a probe may be just what was wanted.
bool needs_cpu_time(const RunFacts& facts) {
  const auto samples_time = [](const ResolvedEvent& resolved) {
    return resolved.event.kind == EventKind::kTimer || resolved.event.kind == EventKind::kHardware;
  };
  return facts.statistics.heap_programs == 0 &&
         std::ranges::all_of(facts.settings.events, samples_time);
}

void explain_shortfall(std::vector<std::string>& lines, const RunFacts& facts,
                       const SampledTime& sampled) {
  const double in_kernel = seconds_of(facts.command->system_time);
  const double used = seconds_of(facts.command->user_time) + in_kernel;
  if (used < kSamplesToJudge * sampled.period) {
    if (!needs_cpu_time(facts)) return;
    lines.emplace_back(
        "The command was too short for a profile: give it more work, or raise the "
        "rate, as in -e TIMER:10000Hz -g.");
    return;
  }
  double missing = used - sampled.seconds;
  if (missing < 0.1 * used || !sampled.user) return;
  if (!facts.saw_kernel || !sampled.kernel) {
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

void RunFacts::add_earlier(const RunFacts& earlier) {
  const CollectorStatistics& before = earlier.statistics;
  statistics.samples += before.samples;
  statistics.heap_programs += before.heap_programs;
  if (before.sampled_cpu_time > 0) statistics.sampled_cpu_time += before.sampled_cpu_time;
  statistics.traced += before.traced;
  for (const Loss& loss : before.trace_losses) add_loss(statistics.trace_losses, loss);
  for (const Loss& loss : before.losses) add_loss(statistics.losses, loss);
  for (const std::string& notice : before.notices) add_notice(statistics.notices, notice);
  if (!earlier.command) command.reset();
  if (!command) return;
  command->user_time += earlier.command->user_time;
  command->system_time += earlier.command->system_time;
}

std::vector<std::string> closing_lines(const RunFacts& facts) {
  const std::uint64_t count = facts.statistics.samples;
  const std::string samples = fmt::format("{} sample{}", count, count == 1 ? "" : "s");
  const std::optional<SampledTime> sampled = sampled_time(facts);
  const double used =
      facts.command ? seconds_of(facts.command->user_time + facts.command->system_time) : 0;
  // The kernel's sum lacks the processes that nobody waited for, such as a browser's renderers.
  const bool knows_whole =
      facts.command &&
      !(sampled && sampled->seconds > 1.2 * used + kSamplesToJudge * sampled->period);
  if (!knows_whole) {
    if (!sampled) return {fmt::format("Took {}.", samples)};
    return {fmt::format("Sampled {:.2f} s of CPU time, in {}.", sampled->seconds, samples)};
  }
  if (!sampled)
    return {fmt::format("Took {} in the command's {:.2f} s of CPU time.", samples, used)};

  std::vector<std::string> lines;
  explain_shortfall(lines, facts, *sampled);
  const double percent = used > 0 ? std::min(100 * sampled->seconds / used, 100.0) : 0;
  const int decimals = used < 0.1 ? 3 : 2;
  lines.push_back(
      fmt::format("Sampled {:.0f}% of the command's CPU time ({:.{}f} s of {:.{}f} s), in {}.",
                  percent, sampled->seconds, decimals, used, decimals, samples));
  return lines;
}

bool is_false_start(const RunFacts& facts) {
  if (facts.settings.trace) return false;  // It tells why the command failed.
  if (!facts.command || facts.exit_status == 0 || facts.elapsed > 2 * kSecond ||
      facts.command->user_time + facts.command->system_time > 100 * kMillisecond) {
    return false;
  }
  // What the loader and the shell give for a library or a program that they cannot find or run.
  if (facts.exit_status == 126 || facts.exit_status == 127) return true;
  return static_cast<double>(facts.statistics.samples) < kSamplesToJudge && needs_cpu_time(facts);
}

bool lost_many(const DaemonStatus& statistics) {
  return statistics.lost_samples * 10000 > statistics.samples + statistics.lost_samples;
}

}  // namespace oprof
