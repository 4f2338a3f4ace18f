#include <fmt/format.h>

#include <algorithm>

#include "control/opcontrol/status.h"
#include "daemon/settings/values.h"
#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

using StatusLines = std::vector<std::string>;

std::string joined_or_none(const std::vector<std::string>& words, std::string_view separator) {
  return words.empty() ? "none" : join(words, separator);
}

// The lines that OProfile printed, which scripts parse.
void add_classic_lines(StatusLines& lines, const SessionStatus& status) {
  const Settings& settings = status.settings;
  lines.push_back(status.daemon ? fmt::format("Daemon {}: pid {}",
                                              status.daemon->sampling ? "running" : "paused",
                                              status.daemon->pid)
                                : "Daemon not running");
  lines.push_back("Session-dir: " + status.directory);
  for (std::size_t i = 0; i < settings.events.size(); ++i) {
    lines.push_back(fmt::format("Event {}: {}", i, settings.events[i]));
  }
  lines.push_back("Separate options: " +
                  joined_or_none(separation_words(settings.separation), " "));
  lines.push_back("vmlinux file: " + (settings.vmlinux.empty() ? "none" : settings.vmlinux));
  lines.push_back("Image filter: " + joined_or_none(settings.image_filter, ","));
  lines.push_back(fmt::format("Call-graph depth: {}", settings.stack_depth()));
  const auto unless_zero = [&](std::string_view title, std::uint64_t size) {
    if (size != 0) lines.push_back(fmt::format("{}: {}", title, size));
  };
  unless_zero("Buffer size", settings.buffer_size);
  unless_zero("CPU buffer watershed", settings.buffer_watershed);
  unless_zero("CPU buffer size", settings.cpu_buffer_size);
}

// What nobody should have to ask for: the events are not the chosen ones, or samples are not kept.
void add_surprises(StatusLines& lines, const SessionStatus& status) {
  std::vector<std::string> running;
  running.reserve(status.events.size());
  for (const EventStatus& event : status.events) running.push_back(event.spec);
  const std::vector<std::string>& asked = status.settings.events;
  if (!asked.empty() && !running.empty() &&
      !std::is_permutation(running.begin(), running.end(), asked.begin(), asked.end())) {
    lines.push_back("Sampled as: " + join(running, ", "));
  }
  if (const TraceSettings& trace = status.settings.trace) {
    lines.push_back(fmt::format("Trace: the last {}, in at most {} of memory",
                                exact_duration(trace.window), exact_size(trace.limit)));
  }
  if (!status.event_problem.empty()) lines.push_back("Cannot start: " + status.event_problem);
  if (status.daemon && !status.daemon->storage_error.empty()) {
    lines.push_back("Cannot store samples: " + status.daemon->storage_error);
  }
}

void add_setting_lines(StatusLines& lines, const SessionStatus& status) {
  const Settings& settings = status.settings;
  lines.push_back(fmt::format("Idle CPUs: {}sampled", settings.idle ? "" : "not "));
  lines.push_back(fmt::format("Command lines: {}recorded", settings.command_lines ? "" : "not "));
  lines.push_back(fmt::format("Strict events: {}", settings.strict_events ? "yes" : "no"));
  lines.push_back("Max size: " + (settings.max_size ? exact_size(*settings.max_size) : "none"));
  lines.push_back("Max age: " + (settings.max_age ? exact_duration(*settings.max_age) : "none"));
  lines.push_back("Max overhead: " +
                  (settings.max_overhead > 0 ? fmt::format("{}%", settings.max_overhead) : "none"));
  if (status.stored_bytes) lines.push_back("Size on disk: " + format_size(*status.stored_bytes));
}

void add_machine_lines(StatusLines& lines, const SessionStatus& status) {
  lines.push_back(fmt::format("Kernel: {}, perf_event_paranoid {}", status.kernel_release,
                              status.paranoid ? std::to_string(*status.paranoid) : "unknown"));
  lines.push_back(fmt::format("CPUs online: {}", status.online_cpus));
  lines.push_back(fmt::format("Hardware counters: {}", status.hardware_counters ? "yes" : "none"));
  lines.push_back("Default event: " + status.default_event);
}

void add_sample_lines(StatusLines& lines, const DaemonStatus& daemon) {
  lines.push_back(fmt::format("Samples: {} ({} without an image, {} with a truncated stack)",
                              daemon.samples, daemon.unmapped_samples, daemon.truncated_stacks));
  for (const EventStatus& event : daemon.events) {
    lines.push_back(fmt::format("  {} of {}", event.samples, event.spec));
    if (event.share_running < 0.995) {
      lines.back() += fmt::format(", on a counter {:.0f}% of the time", 100 * event.share_running);
    }
  }
  lines.push_back(fmt::format("Lost samples: {}", daemon.lost_samples));
  for (const Loss& loss : daemon.losses) {
    const LossText text = describe(loss.cause);
    lines.push_back(fmt::format("  {} {}: {}", loss.count, text.what, text.remedy));
  }
  for (const std::string& notice : daemon.notices) lines.push_back("Notice: " + notice);
}

void add_cost_lines(StatusLines& lines, const SessionStatus& status) {
  const DaemonStatus& daemon = *status.daemon;
  const Nanoseconds uptime = std::max(daemon.updated - daemon.started, kMillisecond);
  lines.push_back(
      fmt::format("Started: {}, {} ago", format_time(daemon.started), format_duration(uptime)));
  lines.push_back("Last commit: " +
                  (daemon.last_commit != 0 ? format_time(daemon.last_commit) : "none yet"));
  lines.push_back(
      fmt::format("Daemon's CPU time: {} ({:.2f}% of one CPU)", format_duration(daemon.cpu_time),
                  100 * static_cast<double>(daemon.cpu_time) / static_cast<double>(uptime)));
  lines.push_back(fmt::format("Overhead lately: {:.2f}% of busy CPU time, with the kernel's share",
                              daemon.overhead));
  lines.push_back(fmt::format("Daemon's memory: {} (peak {})", format_size(status.memory_bytes),
                              format_size(status.peak_memory_bytes)));
  lines.push_back(fmt::format("Rings: {} on {} CPUs, stack copies of up to {}",
                              format_size(daemon.ring_bytes), daemon.cpus,
                              format_size(daemon.stack_copy_bytes)));
  lines.push_back(fmt::format("Processes followed: {}", daemon.processes));
}

}  // namespace

std::string status_text(const SessionStatus& status, bool verbose) {
  StatusLines lines;
  add_classic_lines(lines, status);
  add_surprises(lines, status);
  if (verbose) {
    add_setting_lines(lines, status);
    add_machine_lines(lines, status);
  }
  if (verbose && status.daemon) {
    add_cost_lines(lines, status);
    add_sample_lines(lines, *status.daemon);
  }
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace oprof
