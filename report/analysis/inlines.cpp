#include "report/analysis/inlines.h"

#include <map>
#include <string_view>
#include <vector>

#include "libop/model/intern_child.h"

namespace oprof {
namespace {

class InlineExpander {
 public:
  InlineExpander(Profile& profile, ImageFinder& finder)
      : profile_(profile),
        finder_(finder),
        frames_(profile.locations.size()),
        binaries_(profile.images.size()),
        old_stacks_(std::move(profile.stacks)),
        new_stacks_(old_stacks_.size()) {
    profile.stacks.assign(kStackRoots, {});
    profile.stacks.reserve(old_stacks_.size());
    for (SymbolId id = 1; id < profile.symbols.size(); ++id) {
      const Symbol& symbol = profile.symbols[id];
      const auto [at, fresh] = symbols_.try_emplace({symbol.image, symbol.name}, id);
      // Nothing says which of two namesakes was inlined, so it gets a row of its own.
      if (!fresh) at->second = kNoSymbol;
    }
  }

  void expand(Count& count) {
    const std::vector<LocationId>& frames = frames_at(count.leaf);
    count.callers = copy_stack(count.callers);
    for (std::size_t i = 0; i + 1 < frames.size(); ++i) {
      count.callers = push(count.callers, frames[i]);
    }
    count.leaf = frames.back();
  }

 private:
  StackId push(StackId parent, LocationId location) {
    return intern_child(profile_.stacks, stack_index_, parent, location, kStackRoots);
  }

  StackId copy_stack(StackId stack) {
    std::vector<StackId> pending;
    for (; stack >= kStackRoots && new_stacks_[stack] == 0; stack = old_stacks_[stack].parent) {
      pending.push_back(stack);
    }
    StackId copy = stack < kStackRoots ? stack : new_stacks_[stack];
    for (; !pending.empty(); pending.pop_back()) {
      for (const LocationId frame : frames_at(old_stacks_[pending.back()].location)) {
        copy = push(copy, frame);
      }
      new_stacks_[pending.back()] = copy;
    }
    return copy;
  }

  // Outermost first, which is the location itself.
  const std::vector<LocationId>& frames_at(LocationId id) {
    std::vector<LocationId>& frames = frames_[id];
    if (!frames.empty()) return frames;
    frames.push_back(id);
    const Location location = profile_.locations[id];
    Binary*& binary = binaries_[location.image];
    if (binary == nullptr) binary = &finder_.binary(profile_.images[location.image]);
    const std::vector<SourceFrame> source = binary->frames_at(location.address);
    for (std::size_t i = source.size(); i-- > 1;) {
      const std::string_view function = source[i - 1].function;
      if (function.empty()) continue;
      frames.push_back(static_cast<LocationId>(profile_.locations.size()));
      profile_.locations.push_back(
          {location.image, symbol_for(location, function), location.address});
    }
    return frames;
  }

  SymbolId symbol_for(const Location& location, std::string_view name) {
    SymbolId& id = symbols_[{location.image, std::string(name)}];
    if (id == kNoSymbol) {
      id = static_cast<SymbolId>(profile_.symbols.size());
      profile_.symbols.push_back({location.image, location.address, 0, std::string(name)});
    }
    return id;
  }

  Profile& profile_;
  ImageFinder& finder_;
  std::vector<std::vector<LocationId>> frames_;
  std::vector<Binary*> binaries_;
  std::vector<StackNode> old_stacks_;
  std::vector<StackId> new_stacks_;
  IdIndex stack_index_;
  std::map<std::pair<ImageId, std::string>, SymbolId> symbols_;
};

}  // namespace

void expand_inlines(Profile& profile, ImageFinder& finder) {
  InlineExpander expander(profile, finder);
  for (Count& count : profile.counts) expander.expand(count);
}

SourceFrame frame_in_function(Binary& binary, const Symbol& function, std::uint64_t address) {
  const std::vector<SourceFrame> frames = binary.frames_at(address);
  if (frames.empty()) return {.position = binary.line_at(address)};
  for (const SourceFrame& frame : frames) {
    if (frame.function == function.name) return frame;
  }
  return frames.back();
}

}  // namespace oprof
