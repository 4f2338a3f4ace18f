// Folded stacks: "main;parse;read 12".
#include <algorithm>

#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"

namespace oprof {
namespace {

NamedPlace folded_place(std::string_view frame) {
  const std::string_view bare = frame.substr(0, frame.rfind("_["));
  if (frame.ends_with("_[k]"))
    return {.image = "[kernel]", .function = bare, .kind = ImageKind::kKernel};
  if (frame.ends_with("_[j]")) return {.image = "[jit]", .function = bare, .kind = ImageKind::kJit};
  return {.function = frame};
}

}  // namespace

void read_folded(std::string_view text, Results& results) {
  const EventId event = results.event(imported_event("SAMPLES"));
  const TaskId task = results.task("");
  std::unordered_map<std::string_view, LocationId> locations;
  TextLines lines(text);
  bool all_have_two_counts = true;
  for (std::string_view line; !(line = lines.next()).empty();) {
    const std::size_t blank = line.find_last_of(" \t");
    if (blank == std::string_view::npos) throw lines.error("no count follows the stack");
    const std::uint64_t count = lines.number(line.substr(blank + 1));
    std::string_view frames = trim(line.substr(0, blank));
    const std::size_t before = frames.find_last_of(" \t");
    all_have_two_counts &=
        before != std::string_view::npos && parse_unsigned(frames.substr(before + 1), 10);

    StackId stack = stack_root(StackEnd::kWhole);
    if (frames.starts_with("[truncated];")) {
      take_until(frames, ';');
      stack = stack_root(StackEnd::kDepthLimit);
    }
    while (!frames.empty()) {
      const std::string_view frame = trim(take_until(frames, ';'));
      const auto [known, is_new] = locations.try_emplace(frame);
      if (is_new) known->second = results.location(folded_place(frame));
      if (!frames.empty()) {
        stack = results.stack(stack, known->second);
      } else if (count != 0) {
        results.add(event, task, known->second, stack, count);
      }
    }
    if (lines.is_unfinished())
      results.notice("The imported stacks end without a newline, so they may have been cut off.");
  }
  if (all_have_two_counts) {
    throw Error("each line ends in two numbers, as in a difference of two profiles",
                "import each profile into a session of its own, and compare those");
  }
}

}  // namespace oprof
