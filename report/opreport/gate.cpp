#include "report/opreport/gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/heap.h"

namespace oprof {
namespace {

void check_side(const Profile& profile, const Profile& other, const char* name) {
  const auto refuse = [&](const std::string& why, const char* fix) {
    throw Error(fmt::format("--fail-above cannot judge {}: {}", name, why), fix);
  };
  const auto crashes_a_run = [](const Profile& of) {
    return static_cast<double>(of.crashes.size()) /
           static_cast<double>(std::max<std::size_t>(of.runs.size(), 1));
  };
  for (const Process& run : profile.runs) {
    if (run.wait_status < 0)
      refuse("its command was not seen to end", "let it finish, or record it again");
    if (run.wait_status != 0)
      refuse(failures_of(profile).front(), "record runs that exit with status 0");
  }
  // A test suite may crash a few processes on purpose, and then does so on both sides.
  if (crashes_a_run(profile) > crashes_a_run(other)) {
    refuse(failures_of(profile).back(), "mend the crash, and record it again");
  }
  if (const std::vector<std::string> unsure = unsure_notices(profile); !unsure.empty()) {
    refuse(unsure.front(), "record it again, or leave that event out with event:");
  }
  if (const double percent = lost_percent(profile); percent > kMostLostPercent) {
    refuse(fmt::format("{:.1f}% of its samples were lost", percent),
           "record it again at a lower rate");
  }
}

}  // namespace

void check_fit_for_gate(const Profile& baseline, const Profile& changed) {
  for (const Event& event : changed.events) {
    const auto before = std::ranges::find(baseline.events, event.name, &Event::name);
    if (event.kind != EventKind::kSimulated || before == baseline.events.end() ||
        before->description == event.description) {
      continue;
    }
    throw Error(
        fmt::format("--fail-above cannot judge {}: the baseline was simulated with other caches",
                    event.name),
        "give both runs the same --simulate, or select event:SIM_INSTRUCTIONS");
  }
  check_side(changed, baseline, "the new profile");
  check_side(baseline, changed, "the baseline");
}

int judge_growth(const std::vector<ProfileComparison>& events, double most_percent) {
  const auto timer = std::ranges::find_if(
      events, [](const ProfileComparison& event) { return event.event().measures_cpu_time(); });
  int status = 0;
  for (const ProfileComparison& event : events) {
    Change change = event.total();
    std::string name = event.event().name;
    // A busy program waits for a millisecond or for three, so waiting counts as part of all its
    // time.
    if (timer != events.end() && event.event().weighs_time() && !event.event().measure.sampled) {
      change += timer->total();
      name.append(" with ").append(timer->event().name);
    }
    const bool grew = change.grew_by_more_than(most_percent);
    note(fmt::format("{} --fail-above={:g}: {}: {}", grew ? "Failed" : "Passed", most_percent,
                     printable(name), describe_change(event, change)));
    if (grew) {
      status = kExitGrew;
    } else if (change.is_noise() && 100 * change.noise > most_percent * change.before) {
      note(
          "  Noise could hide that much growth: record more runs with operf --repeat=N, or longer "
          "ones.");
    }
  }
  return status;
}

}  // namespace oprof
