// opreport --wall: what held threads up, and their time running, waiting for a CPU and blocked.
#include "report/opreport/wall.h"

#include <algorithm>
#include <optional>
#include <string>

#include "report/analysis/load.h"
#include "report/analysis/stall_sums.h"
#include "report/analysis/stalls.h"
#include "report/opreport/comparison.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

std::vector<ThreadGroup> wall_groups(const Report& report, const std::vector<Count>& running) {
  const Profile& profile = report.profile;
  std::vector<ThreadGroup> threads = sum_threads(profile, running);
  const auto grouped = [&](const CountGroups& groups) {
    return group_threads(profile, threads, [&](const ThreadGroup&, const Count& count) {
      return groups.name(groups.of(count));
    });
  };
  if (report.groups.active()) return grouped(report.groups);
  if (report.options.merge.tgid) {
    return group_threads(profile, threads, [](const ThreadGroup&, const Count&) { return "all"; });
  }
  if (report.options.merge.tid) return grouped(CountGroups(profile, GroupBy::kProcess));
  return threads;
}

void write_wall(const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  require_counts_of(profile, EventKind::kOffCpu, "--wall", "OFF_CPU", "operf --wall");
  const std::optional<std::vector<Count>> with_stacks = timer_counts(profile);
  WallSums sums{report, wall_groups(report, with_stacks ? *with_stacks : profile.cpu_time),
                Places(report.functions, report.sources)};
  (report.options.writes_records() ? write_wall_records : write_wall_text)(sums, out);
}

void add_wall_detail(Detail& detail, const ReportOptions&, TimeRange) {
  detail.stacks = detail.threads = detail.processes = detail.cpu_time = true;
  // Else the states would be of different times.
  static constexpr std::string_view kEventsOfStates[] = {"OFF_CPU", "TIMER"};
  detail.only_with = kEventsOfStates;
  detail.long_waits = detail.objects = detail.causes = true;
}

void prepare_wall(Profile& profile) {
  mark_stalls(profile);
  list_long_waits(profile);
}

}  // namespace

std::vector<ThreadGroup> WallSums::top_groups() const {
  const auto count =
      static_cast<std::ptrdiff_t>(std::min(groups.size(), report.options.most_rows()));
  return {groups.begin(), groups.begin() + count};
}

const View kWallView = {.name = "wall",
                        .help = "what held threads up; their time running, runnable and blocked",
                        .write = write_wall,
                        .compare = write_wall_changes,
                        .add_detail = add_wall_detail,
                        .prepare = prepare_wall,
                        .event = EventKind::kOffCpu,
                        .takes_groups = true,
                        .shows_parked = true};

}  // namespace oprof
