#include "report/html/spots.h"

#include <algorithm>
#include <map>

#include "report/analysis/own_code.h"

namespace oprof::page {
namespace {

constexpr std::size_t kMostListings = 30;    // For each event.
constexpr double kLeastListedPercent = 0.2;  // Of its event.

// For a stack without code that is known to be its own, the next best.
std::uint8_t rank_of(const Frame& frame, bool is_own) {
  if (is_own) return 5;
  if (frame.kind == "jit") return 4;  // Its program is only its runtime.
  return frame.kind == "program" ? 3 : frame.kind == "library" ? 2 : frame.kind == "kernel" ? 1 : 0;
}

std::vector<FunctionId> hottest_functions(const Side& side, const Spots& spots, EventId event) {
  std::vector<Tally> held(side.functions->size());
  for (const Count& count : side.profile->counts) {
    if (count.event == event) held[side.functions->at(spots.of(count))] += Tally::of(count);
  }
  std::vector<FunctionId> hot;
  for (FunctionId id = 0; id < held.size(); ++id) {
    if (percent_of(held[id], side.scales[event].total) >= kLeastListedPercent) hot.push_back(id);
  }
  std::stable_sort(hot.begin(), hot.end(),
                   [&](FunctionId a, FunctionId b) { return held[a].weight > held[b].weight; });
  hot.resize(std::min(hot.size(), kMostListings));
  return hot;
}

}  // namespace

Spots::Spots(const Model& model, const Side& side, Sources* sources) : side_(side) {
  const Profile& profile = *side.profile;
  // Of all its counts: also those of an event that the other side of a comparison lacks.
  if (profile.earlier_levels.empty() &&
      std::ranges::none_of(profile.counts, [&](const Count& it) { return places(it.event); }))
    return;
  const std::vector<bool> own = sources != nullptr ? find_own_code(profile, *sources)
                                                   : std::vector<bool>(profile.locations.size());
  ranks_.reserve(own.size());
  for (LocationId id = 0; id < own.size(); ++id) {
    ranks_.push_back(rank_of(model.frames[side.frames[side.functions->at(id)]], own[id]));
  }
  by_stack_.resize(profile.stacks.size());
  for (StackId id = kStackRoots; id < by_stack_.size(); ++id) {
    by_stack_[id] = nearer(by_stack_[profile.stacks[id].parent], profile.stacks[id].location);
  }
}

void add_listings(Model& model, const Side& side, const Spots& spots, const PageOptions& options) {
  const Profile& profile = *side.profile;
  std::map<FunctionId, std::vector<LocationId>> listed;
  for (const EventId event : side.events) {
    for (const FunctionId function : hottest_functions(side, spots, event)) listed[function];
  }
  model.spots.resize(profile.locations.size());
  for (const Count& count : profile.counts) {
    const LocationId location = spots.of(count);
    if (model.spots[location] != 0) continue;
    const FunctionId function = side.functions->at(location);
    const auto found = listed.find(function);
    if (found == listed.end() && !spots.places(count.event)) continue;
    if (found != listed.end()) found->second.push_back(location);
    model.spots[location] = model.spot_frames.size();
    model.spot_frames.push_back(side.frames[function]);
  }

  Lister lister(profile, options.read);
  for (const auto& [function, locations] : listed) {
    Annotated& listing = model.listings.emplace_back();
    listing.frame = side.frames[function];
    listing.assembly = lister.assembly(profile, locations);
    listing.source = options.source ? lister.source(profile, locations)
                                    : Listing{.note = "Source was left out, with --no-source."};
  }
  model.sources = lister.sources_taken();
  model.readers = lister.readers();
}

}  // namespace oprof::page
