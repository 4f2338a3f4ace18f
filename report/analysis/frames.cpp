#include "report/analysis/frames.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "libop/model/intern_child.h"
#include "report/analysis/functions.h"
#include "report/analysis/transform.h"

namespace oprof {

void replace_frames(Profile& profile,
                    const std::function<std::vector<LocationId>(LocationId)>& frames_of) {
  constexpr StackId kNotCopied = ~StackId{0};
  const std::vector<StackNode> old_stacks =
      std::exchange(profile.stacks, std::vector<StackNode>(kStackRoots));
  profile.stacks.reserve(old_stacks.size());
  std::vector<StackId> copies(old_stacks.size(), kNotCopied);
  std::vector<std::optional<std::vector<LocationId>>> frames(profile.locations.size());
  IdIndex index;
  const auto push = [&](StackId stack, LocationId location) {
    if (!frames[location]) frames[location] = frames_of(location);
    for (const LocationId frame : *frames[location])
      stack = intern_child(profile.stacks, index, stack, frame, kStackRoots);
    return stack;
  };
  std::vector<StackId> pending;
  const auto copy_of = [&](StackId stack) {
    for (; stack >= kStackRoots && copies[stack] == kNotCopied; stack = old_stacks[stack].parent)
      pending.push_back(stack);
    StackId copy = stack < kStackRoots ? stack : copies[stack];
    for (; !pending.empty(); pending.pop_back()) {
      copy = copies[pending.back()] = push(copy, old_stacks[pending.back()].location);
    }
    return copy;
  };
  for_each_count(profile, [&](Count& count) {
    count.callers = push(copy_of(count.callers), count.leaf);
    if (count.callers < kStackRoots) return;
    count.leaf = profile.stacks[count.callers].location;
    count.callers = profile.stacks[count.callers].parent;
  });
  for (Labels& labels : profile.labels) {
    for (Label& label : labels) label.stack = copy_of(label.stack);
  }
}

InlinedLocations::InlinedLocations(Profile& profile) : profile_(profile) {
  for (SymbolId id = 1; id < profile.symbols.size(); ++id) {
    const Symbol& symbol = profile.symbols[id];
    const auto [at, fresh] = symbols_.try_emplace({symbol.image, symbol.name}, id);
    // Nothing says which of two namesakes was inlined, so it gets a row of its own.
    if (!fresh) at->second = kNoSymbol;
  }
}

LocationId InlinedLocations::add(LocationId instruction, const SourceFrame& frame) {
  const Location location = profile_.locations[instruction];
  const std::string function(frame.function);
  SymbolId& symbol = symbols_[{location.image, function}];
  if (symbol == kNoSymbol) {
    symbol = static_cast<SymbolId>(profile_.symbols.size());
    profile_.symbols.push_back({location.image, location.address, 0, function});
  }
  profile_.locations.push_back({location.image, symbol, location.address, frame.position.line});
  return static_cast<LocationId>(profile_.locations.size() - 1);
}

void expand_inlines(Profile& profile, Sources& sources) {
  InlinedLocations inlined(profile);
  replace_frames(profile, [&](LocationId id) {
    std::vector<LocationId> frames = {id};
    const std::vector<SourceFrame> source = sources.frames_at(id);
    // A function may be inlined into itself. Its frames then differ only in their lines.
    if (source.size() > 1) profile.locations[id].line = source.back().position.line;
    for (std::size_t i = source.size(); i-- > 1;) {
      if (!source[i - 1].function.empty()) frames.push_back(inlined.add(id, source[i - 1]));
    }
    return frames;
  });
}

void hide_inlined_methods(Profile& profile) {
  const auto is_inlined = [](const Symbol& symbol) { return symbol.definition.inlined; };
  if (std::ranges::none_of(profile.symbols, is_inlined)) return;
  replace_frames(profile, [&](LocationId id) {
    return is_inlined(profile.symbols[profile.locations[id].symbol]) ? std::vector<LocationId>()
                                                                     : std::vector{id};
  });
}

void show_native_frames(Profile& profile) {
  replace_frames(profile, [&](LocationId id) {
    std::vector<LocationId> frames;
    const Location& location = profile.locations[id];
    if (location.native == 0 && !is_script(profile.symbols[location.symbol])) frames.push_back(id);
    for (id = location.native; id != 0; id = profile.locations[id].native) frames.push_back(id);
    return frames;
  });
}

}  // namespace oprof
