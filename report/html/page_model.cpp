#include "report/html/page_model.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "libop/present/header.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/difference.h"
#include "report/analysis/levels.h"
#include "report/analysis/transform.h"
#include "report/html/moments.h"
#include "report/html/processes.h"
#include "report/html/spots.h"

namespace oprof::page {
namespace {

using Groups = std::map<std::string, FrameId>;

FrameId group_frame(Model& model, Groups& groups, const std::string& name) {
  const auto [found, fresh] = groups.try_emplace(name, model.frames.size());
  if (fresh) model.frames.push_back({.group = name.empty() ? "[unknown]" : name});
  return found->second;
}

std::string_view kind_of(const Image& image, const Symbol& symbol, bool is_program) {
  if (image.in_kernel()) return "kernel";
  if (is_script(symbol)) return "jit";
  if (image.kind == ImageKind::kJit || image.kind == ImageKind::kAnonymous) return "jit";
  if (image.kind != ImageKind::kFile && image.kind != ImageKind::kVdso) return "unknown";
  return is_program ? "program" : "library";
}

// Gives a frame to each function that has none yet.
void add_frames(Model& model, Side& side) {
  const Functions& functions = *side.functions;
  const Profile& profile = functions.profile();
  std::vector<bool> is_program(profile.images.size());
  for (const Task& task : profile.tasks) is_program[task.application] = true;
  for (LocationId location = 0; location < profile.locations.size(); ++location) {
    const FunctionId function = functions.at(location);
    if (side.frames[function] != 0) continue;
    side.frames[function] = model.frames.size();
    model.frames.push_back({&functions, function,
                            kind_of(functions.image(function), functions.symbol(function),
                                    is_program[profile.locations[location].image])});
  }
}

// Each one's Row::until. A reading that was replaced within its step has none.
using LevelsByCount = std::unordered_map<const Count*, std::int32_t>;

LevelsByCount levels_of(const Side& side) {
  std::vector<TimeRange> steps(side.steps);
  for (std::uint32_t at = 0; at < side.steps; ++at) {
    steps[at] = {side.start + at * side.step, side.start + (at + 1) * side.step};
  }
  LevelsByCount levels;
  for (const EventId event : side.events) {
    if (!side.profile->events[event].measure.is_level) continue;
    for (const LevelSpan& span : level_spans(*side.profile, event, steps)) {
      levels[span.count] = static_cast<std::int32_t>(span.end) * (span.is_last ? -1 : 1);
    }
  }
  return levels;
}

// A stack hangs below its thread's name and its label. The image stands in for a missing one.
CountsByTop group_counts(Model& model, Groups& groups, const Side& side,
                         const LevelsByCount& levels) {
  const Profile& profile = *side.profile;
  const auto below = [&](NodeId parent, const std::string& name) {
    return model.tree.child(parent, group_frame(model, groups, name));
  };
  std::vector<NodeId> by_comm(profile.strings.size());
  CountsByTop parts;
  const auto add = [&](const Count& count) {
    if (std::ranges::count(side.events, count.event) == 0 || is_listed_wait(count)) return;
    if (profile.events[count.event].measure.is_level && !levels.contains(&count)) return;
    const StringId comm = profile.tasks[count.task].comm;
    if (by_comm[comm] == 0) by_comm[comm] = below(FrameTree::kRoot, profile.strings[comm]);
    NodeId top = by_comm[comm];
    if (count.label != kNoLabel) top = below(top, "[" + label_text(profile, count.label) + "]");
    if (!has_stack(count)) top = below(top, std::string(image_name(profile.image_at(count.leaf))));
    parts[top].push_back(&count);
  };
  std::ranges::for_each(profile.counts, add);
  std::ranges::for_each(profile.earlier_levels, add);
  return parts;
}

Side start_side(const Profile& profile, const PageOptions& options) {
  Side side{.profile = &profile,
            .functions = std::make_unique<Functions>(profile, options.demangling),
            .scales = scales_of(profile)};
  side.frames.resize(side.functions->size());
  side.events = counted_events(side.scales);
  if (side.events.empty() && options.trace != nullptr) side.events = {0};

  const TimeRange range = profile.range();
  // Steps finer than the stored ones would show as a comb.
  side.step = time_step_for(range.length(), std::max(profile.coarsest_step, options.loaded_step));
  side.start = round_down(range.begin, side.step);
  side.steps = std::max<Nanoseconds>(1, (range.end - side.start + side.step - 1) / side.step);
  return side;
}

// Only the side that has listings has spots.
void add_rows(Model& model, Groups& groups, Side& side, const Spots* spots) {
  std::vector<FrameId> frame_of = side.functions->by_location();
  for (FrameId& frame : frame_of) frame = side.frames[frame];
  const LevelsByCount levels = levels_of(side);
  const CountsByTop parts = group_counts(model, groups, side, levels);
  const FrameId truncated = group_frame(model, groups, "[truncated]");
  side.rows.reserve(side.profile->counts.size());
  place_stacks(
      *side.profile, parts, frame_of, truncated, model.tree, [&](const Count& count, NodeId node) {
        const auto event = std::ranges::find(side.events, count.event);
        const auto step =
            std::clamp<WallTime>((count.time - side.start) / side.step, 0, side.steps - 1);
        const auto level = levels.find(&count);
        side.rows.push_back({.node = node,
                             .event = static_cast<std::uint32_t>(event - side.events.begin()),
                             .thread = count.task,
                             .step = static_cast<std::uint32_t>(step),
                             .until = level == levels.end() ? 0 : level->second,
                             .cpu = static_cast<std::int32_t>(count.cpu),
                             .spot = spots == nullptr ? 0 : model.spots[spots->of(count)],
                             .label = count.label,
                             .tally = Tally::of(count)});
      });
  merge_rows(side.rows);
  side.earlier_weights.resize(side.events.size());
  for (const Row& row : side.rows) {
    if (row.until > 0) side.earlier_weights[row.event] += weight_over_time(row);
  }
}

void add_runs(Side& side, const ComparedSide& compared) {
  for (TaskId task = 0; task < compared.run_of_task.size(); ++task) {
    side.threads[task].run = compared.run_of_task[task];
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

Places places_of(const Side& side, const Model& model, const PageOptions& options) {
  if (options.sources == nullptr || model.sides.size() > 1) return Places(*side.functions);
  return {*side.functions, *options.sources};
}

void merge_rows(std::vector<Row>& rows) {
  const auto key = [](const Row& row) {
    return std::tie(row.node, row.event, row.thread, row.cpu, row.spot, row.label, row.part,
                    row.until, row.step);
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

void join_lot(Row& lot, const Row& row, std::mt19937_64& random) {
  Tally sum = lot.tally;
  sum += row.tally;
  if (random() % std::max<std::uint64_t>(sum.weight, 1) < row.tally.weight) lot = row;
  lot.tally = sum;
}

Model build_model(const std::vector<const Profile*>& profiles, const PageOptions& options) {
  Model model;
  model.sides.reserve(profiles.size());
  for (const Profile* profile : profiles) {
    add_threads(model.sides.emplace_back(start_side(*profile, options)));
  }
  Side& main = model.sides.back();
  Side& baseline = model.sides.front();
  if (&baseline != &main) {
    baseline.events = main.events = {};
    for (const EventPair pair : match_events(*baseline.profile, *main.profile)) {
      baseline.events.push_back(pair.baseline);
      main.events.push_back(pair.changed);
      model.comparisons.emplace_back(*baseline.profile, *main.profile, pair,
                                     options.whole_recordings);
    }
    add_runs(baseline, model.comparisons.front().before);
    add_runs(main, model.comparisons.front().after);
  }
  if (main.events.empty()) throw Error("there are no samples to show");

  Groups groups;
  add_frames(model, main);
  const Spots spots(model, main, options.sources);
  add_listings(model, main, spots, options);
  add_rows(model, groups, main, &spots);

  if (&baseline != &main) {
    for (const FunctionPair& pair : match_functions(*baseline.functions, *main.functions)) {
      if (pair.baseline && pair.changed)
        baseline.frames[*pair.baseline] = main.frames[*pair.changed];
    }
    add_frames(model, baseline);
    add_rows(model, groups, baseline, nullptr);
  }
  return model;
}

}  // namespace oprof::page
