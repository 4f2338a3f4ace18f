#include "annotate/call_sites.h"

#include <algorithm>
#include <utility>

#include "libop/present/numbers.h"
#include "libop/query/image_pattern.h"

namespace oprof {
namespace {

bool asks_for_kernel(const Specification& specification) {
  const Image kernel{.kind = ImageKind::kKernel};
  return std::ranges::any_of(specification.images, [&](const std::string& word) {
    return ImagePattern(word).matches(kernel);
  });
}

void move_to_call_site(const Profile& profile, Count& count) {
  const std::string& program = profile.images[profile.tasks[count.task].application].path;
  if (profile.image_at(count.leaf).path == program) return;
  for (StackId at = count.callers; at >= kStackRoots; at = profile.stacks[at].parent) {
    const StackNode& call = profile.stacks[at];
    if (profile.image_at(call.location).path != program) continue;
    // Without the function's bounds, we could not tell where the call instruction starts.
    if (profile.locations[call.location].symbol == kNoSymbol) return;
    count.leaf = call.location;
    count.callers = call.parent;
    return;
  }
}

}  // namespace

Profile load_by_call_site(const ProfileSource& source, const Specification& specification,
                          Detail detail, bool every_event) {
  detail.stacks |= every_event;
  Profile profile = source.load(detail);
  const bool moves_measured =
      specification.library_images.empty() && !asks_for_kernel(specification);
  const auto moves = [&](const Count& count) {
    // A measured event, such as a wait, always ends in the same few functions of the system.
    const Event& event = profile.events[count.event];
    return every_event ||
           (moves_measured && !event.measure.sampled && event.kind != EventKind::kCallTime);
  };
  const auto moved = std::ranges::find_if(profile.counts, moves);
  if (moved == profile.counts.end()) return profile;
  const std::string_view what =
      every_event ? "samples" : scales_of(profile)[moved->event].sample_name;
  if (!std::exchange(detail.stacks, true)) profile = source.load(detail);

  const auto is_flat = [](const Count& it) {
    return it.callers == stack_root(StackEnd::kNotRecorded);
  };
  if (every_event && std::ranges::all_of(profile.counts, is_flat)) {
    throw Error("call sites need stacks, and this profile has none",
                "record with operf -g or opcontrol --callgraph=DEPTH");
  }
  for (Count& count : profile.counts) {
    if (moves(count)) move_to_call_site(profile, count);
  }
  add_notice(profile.notices,
             std::string(what) + " outside the program are credited to its innermost call");
  return profile;
}

}  // namespace oprof
