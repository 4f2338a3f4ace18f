// A profile cut down to what the page shows: stacks of functions, not of addresses.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/frame_tree.h"
#include "report/analysis/functions.h"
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
  bool in_program = false;
  std::string group;
};

struct Row {
  NodeId node = 0;
  std::uint32_t event = 0;
  std::uint32_t thread = 0;
  std::uint32_t step = 0;
  std::int32_t cpu = kNone;
  std::uint32_t spot = 0;
  Tally tally;
};

struct Thread {
  std::int32_t process = kNone;
  std::int64_t tid = kNone;
  std::string_view program;
  std::string_view name;
  bool idle = false;
};

struct TreeProcess {
  Process process;
  std::int32_t parent = kNone;  // An earlier one.
};

struct Side {
  const Profile* profile = nullptr;
  std::unique_ptr<Functions> functions;
  std::vector<Scale> scales;    // By the profile's EventId.
  std::vector<EventId> events;  // The profile's id of each of the page's events.
  WallTime start = 0;
  Nanoseconds step = kTick;
  std::uint32_t steps = 1;
  std::vector<TreeProcess> processes;
  std::vector<Thread> threads;
  std::vector<Row> rows;
};

struct Annotated {
  FrameId frame = 0;
  Listing source;
  Listing assembly;
};

struct Model {
  std::vector<Frame> frames = {Frame{.group = "all"}};
  FrameTree tree;           // Of every side and event, over `frames`.
  std::vector<Side> sides;  // A comparison's baseline comes first.
  std::vector<Annotated> listings;
  std::set<std::string> sources;      // The files that they quote.
  Readers readers = Readers::kOwner;  // Who may read all that they quote.
  // By the last side's LocationId: from 1 for the sampled addresses of listings, else 0.
  std::vector<std::uint32_t> spots;
  std::vector<std::string> pruning;  // What was left out, in sentences.
};

// The length of one step of the timeline.
Nanoseconds time_step_for(Nanoseconds length, Nanoseconds least = kTick);

// The profiles must outlive the result.
Model build_model(const std::vector<const Profile*>& profiles, const PageOptions& options);

// Sums the rows that agree on every axis, and sorts them: by node first, and by step last.
void merge_rows(std::vector<Row>& rows);

// Of its event, so that a rare event's rows count as much as a frequent one's.
inline double share_of(const Side& side, const Row& row) {
  return percent_of(row.tally, side.scales[side.events[row.event]].total) / 100;
}

}  // namespace oprof::page
