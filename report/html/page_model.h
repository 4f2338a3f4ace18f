// A profile cut down to what the page shows: stacks of functions, not of addresses.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/comparison.h"
#include "report/analysis/frame_tree.h"
#include "report/analysis/functions.h"
#include "report/analysis/places.h"
#include "report/html/page.h"
#include "report/listing/listing.h"

namespace oprof::page {

using FrameId = std::uint32_t;
using NodeId = FrameTree::NodeId;
inline constexpr std::int32_t kNone = -1;

// A function, or a group of samples that is not code: a thread's name, an image, "[truncated]".
struct Frame {
  const Functions* table = nullptr;  // Null for a group.
  FunctionId function = 0;
  std::string_view kind = "group";  // As data.js lists them.
  std::string group;
};

// A pruned page holds its rare stacks twice: all of them with only their last function, and a
// random sample of them whole.
enum class Part : std::uint8_t { kBoth, kOnlySelf, kOnlyStack };

struct Row {
  NodeId node = 0;
  std::uint32_t event = 0;
  std::uint32_t thread = 0;
  std::uint32_t step = 0;
  // Of a level, the step in which another reading replaced it. Of its process's last reading, the
  // first step without that process, negated.
  std::int32_t until = 0;
  std::int32_t cpu = kNone;
  std::uint32_t spot = 0;
  LabelId label = kNoLabel;
  Part part = Part::kBoth;
  Tally tally;
};

struct Thread {
  std::int32_t process = kNone;
  std::int64_t tid = kNone;
  std::string_view program;
  std::string_view name;
  bool idle = false;
  std::uint32_t run = 0;

  auto operator<=>(const Thread&) const = default;
};

struct TreeProcess {
  Process process;
  std::int32_t parent = kNone;  // An earlier one.
};

struct Side {
  const Profile* profile = nullptr;
  std::unique_ptr<Functions> functions;
  std::vector<FrameId> frames;  // By FunctionId.
  std::vector<Scale> scales;    // By the profile's EventId.
  std::vector<EventId> events;  // The profile's id of each of the page's events.
  WallTime start = 0;
  Nanoseconds step = kTick;
  std::uint32_t steps = 1;
  std::vector<TreeProcess> processes;
  std::vector<Thread> threads;
  std::vector<Row> rows;
  // By the page's event: the weight of each reading that was replaced, times its steps.
  std::vector<double> earlier_weights;
  // Where the rows hold a sample of the stacks: each frame's true total, by the page's event.
  std::vector<std::vector<Tally>> totals;
};

struct Annotated {
  FrameId frame = 0;
  Listing source;
  Listing assembly;
};

struct Model {
  std::vector<Frame> frames = {Frame{.group = "all"}};
  FrameTree tree;                              // Of every side and event, over `frames`.
  std::vector<Side> sides;                     // A comparison's baseline comes first.
  std::vector<ProfileComparison> comparisons;  // By the page's event.
  std::vector<Annotated> listings;
  std::set<std::string> sources;      // The files that they quote.
  Readers readers = Readers::kOwner;  // Who may read all that they quote.
  // By the last side's LocationId: from 1 for those that Spots tells apart, else 0.
  std::vector<std::uint32_t> spots;
  std::vector<FrameId> spot_frames = {0};
  double stack_lot = 0;              // The most share that one stack of a sample stands for.
  bool gathered = false;             // Whether rows were gathered over time.
  std::vector<std::string> pruning;  // What was left out, in sentences.
};

// The length of one step of the timeline.
Nanoseconds time_step_for(Nanoseconds length, Nanoseconds least = kTick);

// The profiles must outlive the result.
Model build_model(const std::vector<const Profile*>& profiles, const PageOptions& options);

// With the program's own frames, if they are known. Both sides of a comparison go without them, so
// that their places match.
Places places_of(const Side& side, const Model& model, const PageOptions& options);

// Sums the rows that agree on every axis, and sorts them: by node first, and by step last.
void merge_rows(std::vector<Row>& rows);

// Adds the row to the lot, which stays like one of its rows, picked at random by weight.
void join_lot(Row& lot, const Row& row, std::mt19937_64& random);

inline double weight_over_time(const Row& row) {
  return static_cast<double>(row.tally.weight) * (static_cast<double>(row.until) - row.step);
}

// Of its event, so that a rare event's rows count as much as a frequent one's.
inline double share_of(const Side& side, const Row& row) {
  if (row.until > 0) return weight_over_time(row) / std::max(side.earlier_weights[row.event], 1.0);
  return percent_of(row.tally, side.scales[side.events[row.event]].total) / 100;
}

}  // namespace oprof::page
