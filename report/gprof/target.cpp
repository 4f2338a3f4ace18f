#include "report/gprof/target.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/one_binary.h"

namespace oprof {
namespace {

// Timed calls give the arcs, and the histogram too if there is nothing else.
EventId only_event(const Profile& profile) {
  std::vector<EventId> events = counted_events(scales_of(profile));
  const auto times_calls = [&](EventId id) {
    return profile.events[id].kind == EventKind::kCallTime;
  };
  if (!events.empty() && std::ranges::all_of(events, times_calls)) return events.front();
  std::erase_if(events, times_calls);
  if (events.size() == 1) return events.front();
  std::vector<std::string> tags;
  tags.reserve(events.size());
  for (const EventId event : events) tags.push_back("event:" + profile.events[event].name);
  throw Error("a gmon.out holds one event, and the selection has several",
              "add one of " + join(tags, ", "));
}

}  // namespace

GmonTarget choose_gmon_target(const Profile& profile, const Specification& specification,
                              ImageFinder& finder) {
  GmonTarget target{.event = only_event(profile)};
  target.image = choose_one_binary(profile, specification, "a gmon.out");
  const Image& image = profile.images[target.image];
  Binary& binary = finder.binary(image);
  const bool has_link_addresses =
      image.kind == ImageKind::kFile && image.fault == ImageFault::kNone;
  if (!has_link_addresses && binary.file() == nullptr) throw binary.why_no_file();

  const std::uint16_t machine = binary.file() != nullptr ? binary.file()->machine() : image.machine;
  target.is_64_bit = machine != EM_386 && machine != EM_ARM;
  for (ImageId id = 0; id < profile.images.size(); ++id) {
    if (is_same_version(profile.images[id], image) && profile.images[id].fault == image.fault) {
      target.load_biases[id] = finder.binary(profile.images[id]).load_bias();
    }
  }
  // A program that mostly waits may have calls, and no sample.
  std::optional<EventId> other;
  for (const Count& count : profile.counts) {
    if (!target.load_biases.contains(profile.locations[count.leaf].image)) continue;
    if (count.event == target.event) return target;
    other = count.event;
  }
  target.event = other.value_or(target.event);
  return target;
}

}  // namespace oprof
