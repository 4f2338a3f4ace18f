#include "report/analysis/sources.h"

#include <algorithm>

namespace oprof {
namespace {

SourceFrame frame_named(const std::vector<SourceFrame>& frames, std::string_view function) {
  const auto found = std::ranges::find(frames, function, &SourceFrame::function);
  return found != frames.end() ? *found : frames.back();
}

}  // namespace

Binary& Sources::binary(ImageId image) {
  binaries_.resize(profile_.images.size());
  if (binaries_[image] == nullptr) binaries_[image] = &finder_.binary(profile_.images[image]);
  return *binaries_[image];
}

std::vector<SourceFrame> Sources::frames_at(LocationId id) {
  const Location& location = profile_.locations[id];
  const Symbol& symbol = profile_.symbols[location.symbol];
  if (has_definition(symbol)) {
    return {{symbol.name,
             {profile_.strings[symbol.definition.file], location.line},
             symbol.definition.first_line}};
  }
  std::vector<SourceFrame> frames = binary(location.image).frames_at(location.address);
  const auto fails = [&](const SourceFrame& frame) { return !passes_(frame.position.file); };
  if (passes_ && !std::ranges::all_of(frames, fails)) std::erase_if(frames, fails);
  return frames;
}

SourceLine Sources::line_at(LocationId id) {
  const Location& location = profile_.locations[id];
  if (passes_ || has_definition(profile_.symbols[location.symbol])) {
    if (const std::vector<SourceFrame> frames = frames_at(id); !frames.empty())
      return frames.front().position;
  }
  return binary(location.image).line_at(location.address);
}

SourceFrame Sources::frame_in_function(LocationId id) {
  const std::vector<SourceFrame> frames = frames_at(id);
  if (frames.empty()) return {.position = line_at(id)};
  const Location& location = profile_.locations[id];
  const std::string& name = profile_.symbols[location.symbol].name;
  const auto own = std::ranges::find_if(frames, [&](const SourceFrame& frame) {
    return frame.function == name && frame.position.line == location.line;
  });
  return location.line != 0 && own != frames.end() ? *own : frame_named(frames, name);
}

SourceLine Sources::function_line(const Symbol& function) {
  if (has_definition(function))
    return {profile_.strings[function.definition.file], function.definition.first_line};
  Binary& file = binary(function.image);
  if (function.size != 0) return file.function_line(function.start);
  // A function that was only ever inlined has no start: its address is one within it.
  const std::vector<SourceFrame> frames = file.frames_at(function.start);
  return frames.empty() ? file.line_at(function.start)
                        : frame_named(frames, function.name).position;
}

}  // namespace oprof
