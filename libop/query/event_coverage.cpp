#include "libop/query/event_coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "libop/base/time_ranges.h"
#include "libop/present/hosts.h"
#include "libop/query/loading.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// Also for a slice that does not say.
bool asks_for(const std::vector<std::string>& events, const Event& event) {
  return events.empty() || std::ranges::find(events, event.setting()) != events.end();
}

// A daemon takes heap samples unasked, and so at all times.
bool was_asked_for(const Profile& profile, const Event& event) {
  for (const auto& [host, own] : profile.host_coverage) {
    for (const auto& [events, ranges] : own.by_events) {
      if (!events.empty() && asks_for(events, event)) return true;
    }
  }
  return false;
}

// The time in which the event was on, by machine. One that never had it has none.
std::map<HostId, std::vector<TimeRange>> times_by_host(const Profile& profile, EventId event) {
  const bool always = !was_asked_for(profile, profile.events[event]);
  std::map<HostId, std::vector<TimeRange>> times;
  for (const auto& [host, own] : profile.host_coverage) {
    std::vector<TimeRange>& on = times[profile.hosts[host].machine];
    for (const auto& [events, ranges] : own.by_events) {
      if (always || asks_for(events, profile.events[event]))
        on.insert(on.end(), ranges.begin(), ranges.end());
    }
  }
  for (auto& [host, on] : times) on = join_ranges(std::move(on));
  return times;
}

}  // namespace

bool asks_for_all(const std::vector<std::string>& events, std::span<const std::string_view> names) {
  return events.empty() || std::ranges::all_of(names, [&](std::string_view name) {
           return std::ranges::any_of(events, [&](std::string_view setting) {
             return setting.substr(0, setting.find(':')) == name;
           });
         });
}

Detail with_more_time(Detail detail) {
  detail.only_with = detail.only_with.first(detail.only_with.size() - 1);
  return detail;
}

const Event* clock_of(const Slice& outline, const std::vector<Count>& counts,
                      const Catalog& catalog) {
  std::vector<bool> counted(catalog.events.size());
  for (const Count& count : counts) counted[count.event] = true;
  // The timer of the settings before may still have a few counts.
  const auto merit = [&](EventId id) {
    const Event& event = catalog.events[id];
    return std::tuple(event.measures_cpu_time() && asks_for(outline.events, event),
                      bool{counted[id]}, event.user, event.kernel);
  };
  if (counted.empty()) return nullptr;
  EventId best = 0;
  for (EventId id = 1; id < counted.size(); ++id) {
    if (merit(id) > merit(best)) best = id;
  }
  if (!std::get<0>(merit(best))) return nullptr;
  // Without names, a timer with no count may be from before; but then nothing else ran in its
  // place.
  const bool replaced = outline.events.empty() && !counted[best] &&
                        catalog.events[best].kind == EventKind::kTimer &&
                        samples_of(catalog.events, counts) != 0;
  return replaced ? nullptr : &catalog.events[best];
}

HostTimes times_of_host(const Profile& profile, HostId host) {
  if (profile.hosts.size() == 1) return {profile.coverage, profile.timed_coverage};
  const auto found = profile.host_coverage.find(host);
  if (found == profile.host_coverage.end()) return {};
  return {found->second.all, found->second.timed};
}

std::vector<TimeRange> coverage_of(const Profile& profile, EventId event) {
  if (!was_asked_for(profile, profile.events[event])) return profile.coverage;
  std::vector<TimeRange> all;
  for (const auto& [host, on] : times_by_host(profile, event))
    all.insert(all.end(), on.begin(), on.end());
  return join_ranges(std::move(all));
}

Nanoseconds recorded_time(const Profile& profile, EventId event) {
  return total_length(coverage_of(profile, event));
}

Nanoseconds host_time_of(const Profile& profile, EventId event) {
  Nanoseconds sum = 0;
  for (const auto& [host, on] : times_by_host(profile, event)) sum += total_length(on);
  return sum;
}

void take_later_form(Event& known, Event later, const Detail& detail, Profile& profile) {
  if (detail.stacks && (known.stack_depth == 0) != (later.stack_depth == 0)) {
    add_notice(profile.notices,
               later.setting() + " was partly recorded without stacks, so callers lack that part");
  }
  later.stack_depth = std::max(later.stack_depth, known.stack_depth);
  known = std::move(later);
}

void note_partial_events(Profile& profile) {
  for (EventId id = 0; id < profile.events.size(); ++id) {
    std::vector<std::string> without;
    for (const auto& [host, on] : times_by_host(profile, id)) {
      if (on.empty()) without.push_back(profile.hosts[host].name);
    }
    std::ranges::sort(without);
    if (!without.empty())
      add_notice(profile.notices, profile.events[id].setting() + " was off on " + some_of(without));
    const Nanoseconds recorded = recorded_time(profile, id);
    if (recorded + kTick > total_length(profile.coverage)) continue;
    add_notice(profile.notices,
               fmt::format("{} was on for only {} of this time", profile.events[id].setting(),
                           format_duration(recorded)));
  }
}

}  // namespace oprof
