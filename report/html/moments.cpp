#include "report/html/moments.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/model/wait_times.h"
#include "report/analysis/groups.h"
#include "report/analysis/spikes.h"
#include "report/analysis/transform.h"
#include "report/html/spots.h"

namespace oprof::page {
namespace {

MomentList spike_list(const Side& side, Nanoseconds step) {
  const Profile& profile = *side.profile;
  const Spikes found = find_spikes(*side.functions, step);
  MomentList list{"spikes", "The profile is too short to tell what is usual."};
  if (!found.too_short) {
    list.note =
        (found.spikes.empty() ? "Nothing unusual, in steps of " : "Worst first, in steps of ") +
        format_duration(found.step);
  }
  list.moments.reserve(found.spikes.size());
  for (const Spike& spike : found.spikes) {
    list.moments.push_back(
        {.event = spike.event,
         .time = spike.time,
         .program = program_name(profile.images[spike.program]),
         .function = spike.function,
         .text = describe_symptom(profile, spike) + (spike.samples_lost ? " (samples lost)" : ""),
         .weight = spike.weight,
         .usual_weight = spike.usual_weight});
  }
  return list;
}

MomentList longest_wait_list(const Model& model, const Side& side, const PageOptions& options) {
  constexpr std::size_t kMostLongWaits = 20;
  const Profile& profile = *side.profile;
  const Spots spots(model, side, options.sources);
  Places places = places_of(side, model, options);
  MomentList list{"longest_waits", "Stalls first: the waits that held a thread up"};
  const std::vector<Count> no_running;
  const CountList waits = longest_waits(profile, sum_threads(profile, no_running), places,
                                        options.top != 0 ? options.top : kMostLongWaits);
  list.moments.reserve(waits.size());
  for (const Count* wait : waits) {
    const Task& task = profile.tasks[wait->task];
    const bool has_thread = std::ranges::count(side.threads, task.tid, &Thread::tid) != 0;
    list.event = wait->event;
    list.moments.push_back({.event = wait->event,
                            .time = time_of_wait(*wait),
                            .program = program_name(profile.images[task.application]),
                            .thread = has_thread ? std::int64_t{task.tid} : kNone,
                            .function = side.functions->at(spots.of(*wait)),
                            .text = fmt::format("{} {}: {}", profile.strings[task.comm], task.tid,
                                                label_text(profile, wait->label))});
  }
  return list;
}

}  // namespace

std::vector<MomentList> moment_lists(const Model& model, const PageOptions& options) {
  std::vector<MomentList> lists;
  if (model.sides.size() > 1) return lists;
  const Side& side = model.sides.front();
  // Spikes of measured events need the parked threads, which only --spikes leaves in the profile.
  const auto is_measured = [&](EventId event) { return side.scales[event].by_weight; };
  if (options.spikes || std::ranges::none_of(side.events, is_measured)) {
    MomentList list = spike_list(side, options.loaded_step);
    if (options.spikes || !list.moments.empty()) lists.push_back(std::move(list));
  }
  if (std::ranges::any_of(side.profile->counts, is_listed_wait)) {
    MomentList list = longest_wait_list(model, side, options);
    if (!list.moments.empty()) lists.push_back(std::move(list));
  }
  return lists;
}

}  // namespace oprof::page
