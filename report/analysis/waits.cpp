#include "report/analysis/waits.h"

#include <fmt/format.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

bool has_counts_of(const Profile& profile, EventKind kind) {
  return std::ranges::any_of(
      profile.counts, [&](const Count& count) { return profile.events[count.event].kind == kind; });
}

void require_counts_of(const Profile& profile, EventKind kind, std::string_view option,
                       std::string_view event, std::string_view command) {
  if (has_counts_of(profile, kind)) return;
  throw Error(
      fmt::format("{} needs the event {}, and the selected profile has none of it", option, event),
      fmt::format("record with `{} COMMAND`, or add --event={} to opcontrol's events", command,
                  event));
}

double percent_of_time(Nanoseconds part, Nanoseconds whole) {
  return whole > 0 ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

WaitSums sum_syscalls(const Profile& profile, Places& places) {
  WaitSums sums;
  for (const Count& count : profile.counts) {
    const Labels& labels = profile.labels[count.label];
    if (profile.events[count.event].kind != EventKind::kSyscallTime) continue;
    WaitSum& call = sums.rows[{std::string(label_value(labels, kSyscallKey)), {}}];
    for (WaitSum* sum : {&call, &sums.total}) {
      *sum += Spent::of(count);
      if (find_label(labels, kFailedKey) != nullptr) sum->errors += count.samples;
    }
    const std::string& comm = profile.strings[profile.tasks[count.task].comm];
    call.origins[printable(comm) + ": " + places.brief(count)] += Spent::of(count);
  }
  return sums;
}

WaitSums sum_locks(const Profile& profile, const Places& places) {
  WaitSums sums;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kLockWait) continue;
    const std::string name(label_value(profile.labels[count.label], kLockKey));
    WaitSum& lock = sums.rows[{name, places.leaf_name(count)}];
    lock += Spent::of(count);
    sums.total += Spent::of(count);
    if (count.callers >= kStackRoots) lock.origins[places.brief_callers(count)] += Spent::of(count);
  }
  return sums;
}

}  // namespace oprof
