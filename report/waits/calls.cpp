// opreport --syscalls and --locks: a table of totals, and then where each came from.
#include <fmt/format.h>

#include "libop/base/text.h"
#include "report/waits/common.h"
#include "report/waits/places.h"

namespace oprof {
namespace {

constexpr std::size_t kRowsWithOrigins = 10;
constexpr std::size_t kOriginsPerRow = 4;
constexpr double kLeastOriginPercent = 1;

struct CallTotal : Spent {
  std::uint64_t errors = 0;
  std::map<std::string, Spent> origins;

  void add(const Count& count, bool failed) {
    *this += Spent::of(count);
    errors += failed ? count.samples : 0;
  }
  [[nodiscard]] double mean_microseconds() const {
    return samples == 0 ? 0 : static_cast<double>(time) / kMicrosecond / samples;
  }
};

// Adds the heaviest origins of the row that comes `position`th in its table.
void add_origins(std::string& text, std::size_t position, const std::string& title,
                 const CallTotal& row, double threshold) {
  if (row.origins.empty() || (threshold < 0 && position >= kRowsWithOrigins)) return;
  text += "\n" + title + "\n";
  std::size_t shown = 0;
  for (const auto* entry : by_time(row.origins)) {
    const double percent = percent_of_time(entry->second.time, row.time);
    if (threshold < 0 ? shown == kOriginsPerRow || (shown != 0 && percent < kLeastOriginPercent)
                      : percent < threshold) {
      break;
    }
    ++shown;
    text += fmt::format("{:6.2f} {:>11} {:>9}  {}\n", percent, in_seconds(entry->second.time, 6),
                        entry->second.samples, entry->first);
  }
}

std::string syscall_line(const std::string& name, const CallTotal& row, Nanoseconds whole) {
  return fmt::format("{:6.2f} {:>11} {:11.1f} {:>11} {:>9} {:>9}  {}\n",
                     percent_of_time(row.time, whole), in_seconds(row.time, 6),
                     row.mean_microseconds(), in_seconds(row.longest, 6), row.samples,
                     row.errors == 0 ? "" : std::to_string(row.errors), name);
}

}  // namespace

WaitReport syscalls_report(const Profile& profile, const WaitOptions& options) {
  require_counts_of(profile, EventKind::kSyscallTime, "--syscalls", "SYSCALL_TIME",
                    "operf -g -e SYSCALL_TIME");
  Places places(profile, options.demangling);
  std::map<std::string, CallTotal> calls;
  CallTotal total;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kSyscallTime) continue;
    const Labels& labels = profile.labels[count.label];
    const bool failed = find_label(labels, kFailedKey) != nullptr;
    CallTotal& call = calls[std::string(label_value(labels, kSyscallKey))];
    call.add(count, failed);
    total.add(count, failed);
    const std::string& comm = profile.strings[profile.tasks[count.task].comm];
    call.origins[printable(comm) + ": " + places.brief(count)] += Spent::of(count);
  }

  WaitReport report{
      .fields = {"syscall", "samples", "errors", "weight", "unit", "longest", "percent"}};
  if (options.titles) {
    report.text = "% time     seconds  usecs/call     longest     calls    errors  syscall\n";
  }
  std::string origins;
  for (const auto* entry : by_time(calls)) {
    const CallTotal& call = entry->second;
    const double percent = percent_of_time(call.time, total.time);
    if (percent >= options.threshold) {
      const std::string name = printable(entry->first);
      report.text += syscall_line(name, call, total.time);
      add_origins(origins, report.rows.size(), name + ", from:", call, options.threshold);
    }
    report.rows.push_back({entry->first, static_cast<std::int64_t>(call.samples),
                           static_cast<std::int64_t>(call.errors), call.time, "nanoseconds",
                           call.longest, percent});
  }
  report.text += syscall_line("total", total, total.time) + origins;
  return report;
}

WaitReport locks_report(const Profile& profile, const WaitOptions& options) {
  require_counts_of(profile, EventKind::kLockWait, "--locks", "LOCK_WAIT", "operf -g -e LOCK_WAIT");
  const Places places(profile, options.demangling);
  std::map<std::pair<std::string, std::string>, CallTotal> locks;
  CallTotal total;
  std::size_t width = 4;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kLockWait) continue;
    const std::string name(label_value(profile.labels[count.label], kLockKey));
    CallTotal& lock = locks[{name, places.leaf_name(count)}];
    lock.add(count, false);
    total.add(count, false);
    width = std::max(width, name.size());
    if (count.callers >= kStackRoots) lock.origins[places.brief_callers(count)] += Spent::of(count);
  }

  WaitReport report{
      .fields = {"lock", "caller", "samples", "weight", "unit", "longest", "percent"}};
  if (options.titles) {
    report.text = fmt::format(
        "% time     seconds  usecs/wait     longest     waits  {:{}}  caller\n", "lock", width);
  }
  const auto add_line = [&](const CallTotal& row, const std::string& what) {
    report.text +=
        fmt::format("{:6.2f} {:>11} {:11.1f} {:>11} {:>9}  {}\n",
                    percent_of_time(row.time, total.time), in_seconds(row.time, 6),
                    row.mean_microseconds(), in_seconds(row.longest, 6), row.samples, what);
  };
  std::string origins;
  for (const auto* entry : by_time(locks)) {
    const CallTotal& lock = entry->second;
    const double percent = percent_of_time(lock.time, total.time);
    if (percent >= options.threshold) {
      const std::string name = printable(entry->first.first);
      const std::string caller = printable(entry->first.second);
      add_line(lock, fmt::format("{:{}}  {}", name, width, caller));
      add_origins(origins, report.rows.size(), fmt::format("{} in {}, from:", name, caller), lock,
                  options.threshold);
    }
    report.rows.push_back({entry->first.first, entry->first.second,
                           static_cast<std::int64_t>(lock.samples), lock.time, "nanoseconds",
                           lock.longest, percent});
  }
  add_line(total, "total");
  report.text += origins;
  return report;
}

}  // namespace oprof
