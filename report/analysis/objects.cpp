#include "report/analysis/objects.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "libop/base/text.h"

namespace oprof {

std::string object_name(const Profile& profile, LabelId label, Demangling demangling) {
  const Labels& labels = profile.labels[label];
  const std::string_view name = label_value(labels, kObjectKey);
  if (name.empty()) return label_value(labels, kStateKey) == kRunnableState ? "[cpu]" : "[none]";
  if (!name.starts_with('_')) return std::string(name);
  // A variable, perhaps with an offset.
  const std::size_t offset = std::min(name.rfind("+0x"), name.size());
  return demangle(name.substr(0, offset), demangling).append(name.substr(offset));
}

void keep_only_io(Profile& profile) {
  std::vector<Event> kept;
  std::vector<EventId> new_ids;
  new_ids.reserve(profile.events.size());
  for (const Event& event : profile.events) {
    new_ids.push_back(kept.size());
    if (is_io(event.kind)) kept.push_back(event);
  }
  if (kept.empty()) return;
  std::erase_if(profile.counts,
                [&](const Count& count) { return !is_io(profile.events[count.event].kind); });
  for (Count& count : profile.counts) count.event = new_ids[count.event];
  profile.events = std::move(kept);
}

IoSums sum_io(const Profile& profile, Places& places) {
  IoSums sums;
  for (const Count& count : profile.counts) {
    const EventKind kind = profile.events[count.event].kind;
    if (!is_io(kind)) continue;
    const Labels& labels = profile.labels[count.label];
    const std::string_view error = label_value(labels, kErrorKey);
    ObjectIo& object = sums.objects[std::string(label_value(labels, kObjectKey))];
    const std::string& comm = profile.strings[profile.tasks[count.task].comm];
    IoSum& caller = object.callers[printable(comm) + ": " + places.brief(count)];
    for (IoSum* sum : {static_cast<IoSum*>(&object), &caller, &sums.total}) {
      if (kind == EventKind::kIoTime) {
        *sum += Spent::of(count);
        sum->errors += error.empty() ? 0 : count.samples;
      } else {
        (kind == EventKind::kIoRead ? sum->bytes_read : sum->bytes_written) += count.weight;
      }
    }
    if (!error.empty()) object.errors_by_name[std::string(error)] += count.samples;
  }
  return sums;
}

}  // namespace oprof
