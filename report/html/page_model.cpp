#include "report/html/page_model.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "libop/present/header.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/difference.h"
#include "report/analysis/transform.h"
#include "report/html/processes.h"

namespace oprof::page {
namespace {

constexpr std::size_t kMostListings = 30;    // For each event.
constexpr double kLeastListedPercent = 0.2;  // Of its event.

// Puts one side's counts into the model's tree.
class StackAdder {
 public:
  StackAdder(Model& model, const Functions& functions, std::vector<FrameId>& frames,
             std::map<std::string, FrameId>& groups)
      : model_(model),
        functions_(functions),
        profile_(functions.profile()),
        frames_(frames),
        groups_(groups),
        roots_(profile_.strings.size()),
        known_(profile_.stacks.size()),
        is_program_(profile_.images.size()) {
    for (const Task& task : profile_.tasks) is_program_[task.application] = true;
  }

  // The thread's name, what it waited for, and its stack. The image stands in for a stack.
  NodeId add(const Count& count) {
    const StringId comm = profile_.tasks[count.task].comm;
    if (roots_[comm] == 0) roots_[comm] = group(0, profile_.strings[comm]);
    NodeId above = roots_[comm];
    if (count.label != kNoLabel)
      above = group(above, "[" + label_text(profile_, count.label) + "]");
    above = count.callers == stack_root(StackEnd::kNotRecorded)
                ? group(above, std::string(image_name(profile_.image_at(count.leaf))))
                : callers(above, count.callers);
    return model_.tree.child(above, frame(count.leaf));
  }

  FrameId frame(LocationId location) {
    const FunctionId function = functions_.at(location);
    if (frames_[function] == 0) {
      frames_[function] = model_.frames.size();
      const bool in_program = is_program_[profile_.locations[location].image];
      model_.frames.push_back({&functions_, function, in_program});
    }
    return frames_[function];
  }

 private:
  NodeId group(NodeId parent, const std::string& name) {
    const auto [found, fresh] = groups_.try_emplace(name, model_.frames.size());
    if (fresh) model_.frames.push_back({.group = name.empty() ? "[unknown]" : name});
    return model_.tree.child(parent, found->second);
  }

  NodeId callers(NodeId root, StackId stack) {
    for (; stack >= kStackRoots && known_[stack].root != root;
         stack = profile_.stacks[stack].parent) {
      pending_.push_back(stack);
    }
    NodeId node = known_[stack].node;
    if (stack < kStackRoots) {
      node = is_truncated(static_cast<StackEnd>(stack)) ? group(root, "[truncated]") : root;
    }
    for (; !pending_.empty(); pending_.pop_back()) {
      node = model_.tree.child(node, frame(profile_.stacks[pending_.back()].location));
      known_[pending_.back()] = {root, node};
    }
    return node;
  }

  // Few stacks are shared between threads of different names, so one entry for each is enough.
  struct Known {
    NodeId root = 0;
    NodeId node = 0;
  };

  Model& model_;
  const Functions& functions_;
  const Profile& profile_;
  std::vector<FrameId>& frames_;  // By FunctionId; 0 until it is used.
  std::map<std::string, FrameId>& groups_;
  std::vector<NodeId> roots_;  // By the StringId of a thread's name.
  std::vector<Known> known_;   // By StackId.
  std::vector<bool> is_program_;
  std::vector<StackId> pending_;
};

Side start_side(const Profile& profile, Demangling demangling) {
  Side side{.profile = &profile,
            .functions = std::make_unique<Functions>(profile, demangling),
            .scales = scales_of(profile)};
  side.events = counted_events(side.scales);

  const TimeRange range = profile.range();
  // Steps finer than the stored ones would show as a comb.
  side.step = time_step_for(range.length(), profile.coarsest_step);
  side.start = round_down(range.begin, side.step);
  side.steps = std::max<Nanoseconds>(1, (range.end - side.start + side.step - 1) / side.step);
  return side;
}

void add_rows(Side& side, StackAdder& stacks, const std::vector<std::uint32_t>& spots) {
  side.rows.reserve(side.profile->counts.size());
  for (const Count& count : side.profile->counts) {
    const auto event = std::find(side.events.begin(), side.events.end(), count.event);
    if (event == side.events.end()) continue;
    const auto step =
        std::clamp<WallTime>((count.time - side.start) / side.step, 0, side.steps - 1);
    side.rows.push_back({.node = stacks.add(count),
                         .event = static_cast<std::uint32_t>(event - side.events.begin()),
                         .thread = count.task,
                         .step = static_cast<std::uint32_t>(step),
                         .cpu = static_cast<std::int32_t>(count.cpu),
                         .spot = spots.empty() ? 0 : spots[count.leaf],
                         .tally = Tally::of(count)});
  }
  merge_rows(side.rows);
}

std::vector<FunctionId> hottest_functions(const Side& side) {
  std::vector<FunctionId> chosen;
  for (const EventId event : side.events) {
    const std::vector<Tally> self = self_tallies(*side.functions, of_event(event));
    std::vector<FunctionId> hot;
    for (FunctionId id = 0; id < self.size(); ++id) {
      if (percent_of(self[id], side.scales[event].total) >= kLeastListedPercent) hot.push_back(id);
    }
    std::stable_sort(hot.begin(), hot.end(),
                     [&](FunctionId a, FunctionId b) { return self[a].weight > self[b].weight; });
    hot.resize(std::min(hot.size(), kMostListings));
    chosen.insert(chosen.end(), hot.begin(), hot.end());
  }
  return chosen;
}

void add_listings(Model& model, const Side& side, StackAdder& stacks, const PageOptions& options) {
  Lister lister(*side.profile, options.read);
  model.spots.resize(side.profile->locations.size());
  std::uint32_t spots = 0;
  for (const auto& [function, locations] :
       sampled_locations(*side.functions, hottest_functions(side))) {
    for (const LocationId location : locations) model.spots[location] = ++spots;
    Annotated& listing = model.listings.emplace_back();
    listing.frame = stacks.frame(locations.front());
    listing.assembly = lister.assembly(*side.profile, locations);
    listing.source = options.source ? lister.source(*side.profile, locations)
                                    : Listing{.note = "Source was left out, with --no-source."};
  }
  model.sources = lister.sources_taken();
  model.readers = lister.readers();
}

// Programs go by file name, so that two builds of one are the same program in a comparison.
void rank_programs(Model& model) {
  const auto name_of = [](const Side& side, TaskId task) {
    const Profile& profile = *side.profile;
    const Image& image = profile.images[profile.tasks[task].application];
    return std::string(image.in_kernel() ? "kernel threads" : image_name(image));
  };
  std::map<std::string, double> shares;
  for (const Side& side : model.sides) {
    std::vector<double> by_task(side.threads.size());
    for (const Row& row : side.rows) by_task[row.thread] += share_of(side, row);
    for (TaskId task = 0; task < by_task.size(); ++task)
      shares[name_of(side, task)] += by_task[task];
  }
  for (const auto& [name, share] : shares) {
    if (share > 0) model.programs.push_back(name);
  }
  std::stable_sort(model.programs.begin(), model.programs.end(),
                   [&](const auto& a, const auto& b) { return shares[a] > shares[b]; });
  std::map<std::string, std::uint32_t> ranks;
  for (const std::string& name : model.programs) ranks.emplace(name, ranks.size());
  for (Side& side : model.sides) {
    for (TaskId task = 0; task < side.threads.size(); ++task) {
      side.threads[task].program = ranks[name_of(side, task)];
    }
  }
}

void share_events(Side& baseline, Side& changed) {
  baseline.events.clear();
  changed.events.clear();
  for (const EventPair pair : match_events(*baseline.profile, *changed.profile)) {
    baseline.events.push_back(pair.baseline);
    changed.events.push_back(pair.changed);
  }
}

}  // namespace

Nanoseconds time_step_for(Nanoseconds length, Nanoseconds least) {
  // A long profile gets fewer steps, as each one multiplies the counts to load.
  const Nanoseconds most_steps = length <= 10 * kMinute ? 1500 : (length <= kHour ? 360 : 150);
  for (const Nanoseconds step : {kTick, 2 * kTick, kSecond, 2 * kSecond, 10 * kSecond, 30 * kSecond,
                                 kMinute, 5 * kMinute, 10 * kMinute, 30 * kMinute, kHour}) {
    if (step >= least && length <= step * most_steps) return step;
  }
  return kHour * (length / (kHour * most_steps) + 1);
}

void merge_rows(std::vector<Row>& rows) {
  const auto key = [](const Row& row) {
    return std::tie(row.node, row.event, row.thread, row.cpu, row.spot, row.step);
  };
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) { return key(a) < key(b); });
  std::size_t kept = 0;
  for (const Row& row : rows) {
    if (kept > 0 && key(rows[kept - 1]) == key(row)) {
      rows[kept - 1].tally += row.tally;
    } else {
      rows[kept++] = row;
    }
  }
  rows.resize(kept);
}

Model build_model(const std::vector<const Profile*>& profiles, const PageOptions& options) {
  Model model;
  for (const Profile* profile : profiles) {
    add_threads(model.sides.emplace_back(start_side(*profile, options.demangling)));
  }
  Side& main = model.sides.back();
  Side& baseline = model.sides.front();
  if (&baseline != &main) share_events(baseline, main);
  if (main.events.empty()) throw Error("there are no samples to show");

  model.tree.reserve(main.profile->stacks.size() + 2 * main.profile->counts.size());
  std::map<std::string, FrameId> groups;
  std::vector<FrameId> frames(main.functions->size());
  StackAdder stacks(model, *main.functions, frames, groups);
  add_listings(model, main, stacks, options);
  add_rows(main, stacks, model.spots);

  if (&baseline != &main) {
    std::vector<FrameId> matched(baseline.functions->size());
    for (const FunctionPair& pair : match_functions(*baseline.functions, *main.functions)) {
      if (pair.baseline && pair.changed) matched[*pair.baseline] = frames[*pair.changed];
    }
    StackAdder baseline_stacks(model, *baseline.functions, matched, groups);
    add_rows(baseline, baseline_stacks, {});
  }
  rank_programs(model);
  return model;
}

}  // namespace oprof::page
