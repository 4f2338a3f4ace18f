#include "report/analysis/transform.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "libop/base/text.h"
#include "libop/present/heap.h"
#include "report/analysis/functions.h"
#include "report/analysis/load.h"

namespace oprof {
namespace {

constexpr std::uint8_t kWanted = 1;
constexpr std::uint8_t kUnwanted = 2;

// kWanted and kUnwanted, for a function that matches(glob).
template <typename Matches>
std::uint8_t marks_of(const std::vector<std::string>& wanted,
                      const std::vector<std::string>& unwanted, Matches matches) {
  return (wanted.empty() || std::ranges::any_of(wanted, matches) ? kWanted : 0) |
         (std::ranges::any_of(unwanted, matches) ? kUnwanted : 0);
}

// After counts were dropped by their stacks, only a timer among them tells the time of the rest.
void retake_cpu_time(Profile& profile) {
  std::optional<std::vector<Count>> counts = timer_counts(profile);
  if (!counts) {
    profile.timed_coverage.clear();
    for (auto& [host, own] : profile.host_coverage) own.timed.clear();
  }
  profile.cpu_time = std::move(counts).value_or(std::vector<Count>());
}

template <typename Row>
std::uint32_t append_row(std::vector<Row>& rows, Row row) {
  rows.push_back(std::move(row));
  return static_cast<std::uint32_t>(rows.size() - 1);
}

// A frame that is no code.
LocationId add_marker(Profile& profile, ImageId image, const std::string& name) {
  const std::uint64_t address = profile.symbols.size();
  const SymbolId symbol = append_row(profile.symbols, {image, address, 1, name});
  return append_row(profile.locations, {image, symbol, address});
}

ImageId add_marker_image(Profile& profile, const std::string& path) {
  return append_row(profile.images, {.kind = ImageKind::kAnonymous, .path = path});
}

}  // namespace

void filter_stacks(Profile& profile, Sources& sources, const std::vector<std::string>& focus,
                   const std::vector<std::string>& ignore, Demangling demangling) {
  if (focus.empty() && ignore.empty()) return;
  const Functions functions(profile, demangling);
  std::vector<std::uint8_t> marks(functions.size());
  for (FunctionId id = 0; id < marks.size(); ++id) {
    marks[id] = marks_of(focus, ignore,
                         [&](const std::string& glob) { return functions.matches(id, glob); });
  }
  std::vector<std::uint8_t> at_location(profile.locations.size());
  std::map<std::string_view, std::uint8_t> of_inlined;
  for (LocationId id = 0; id < at_location.size(); ++id) {
    at_location[id] = marks[functions.at(id)];
    const std::vector<SourceFrame> frames = sources.frames_at(id);
    for (std::size_t i = 0; i + 1 < frames.size(); ++i) {
      const std::string_view name = frames[i].function;
      const auto [at, fresh] = of_inlined.try_emplace(name);
      if (fresh)
        at->second = marks_of(focus, ignore, [&](const std::string& glob) {
          return symbol_matches(name, demangling, glob);
        });
      at_location[id] |= at->second;
    }
  }
  std::vector<std::uint8_t> on_stack(profile.stacks.size());
  for (StackId id = 0; id < on_stack.size(); ++id) {
    if (id >= kStackRoots) {
      const StackNode& node = profile.stacks[id];
      on_stack[id] = on_stack[node.parent] | at_location[node.location];
    } else if (is_truncated(static_cast<StackEnd>(id))) {
      on_stack[id] = marks[kTruncatedFunction];
    }
  }
  erase_counts(profile, [&](const Count& count) {
    return (on_stack[count.callers] | at_location[count.leaf]) != kWanted;
  });
  retake_cpu_time(profile);
}

void filter_symbols(Profile& profile, const std::vector<std::string>& included,
                    const std::vector<std::string>& excluded, Demangling demangling) {
  if (included.empty() && excluded.empty()) return;
  const Functions functions(profile, demangling);
  std::vector<bool> wanted(functions.size());
  for (FunctionId id = 0; id < wanted.size(); ++id)
    wanted[id] = functions.passes(id, included, excluded);
  erase_counts(profile, [&](const Count& count) { return !wanted[functions.at(count.leaf)]; });
}

bool is_parked(const Profile& profile, const Count& count) {
  return label_value(profile.labels[count.label], kStateKey) == kParkedState;
}

LabelId Relabeller::with(LabelId labels, std::string_view key, std::string_view text) {
  if (label_value(profile_.labels[labels], key) == text) return labels;
  const auto [at, is_new] = added_.try_emplace({labels, key, text});
  if (!is_new) return at->second;
  Labels changed = profile_.labels[labels];
  if (find_label(changed, key) == nullptr) changed.emplace_back(key);
  std::ranges::find(changed, key, &Label::key)->text = text;
  const auto found = std::ranges::find(profile_.labels, changed);
  return at->second = found != profile_.labels.end()
                          ? static_cast<LabelId>(found - profile_.labels.begin())
                          : append_row(profile_.labels, std::move(changed));
}

void label_by_event(Profile& profile) {
  const auto is_probe = [](const Event& event) { return event.kind == EventKind::kProbe; };
  const bool merges = std::ranges::count_if(profile.events, is_probe) > 1;
  const auto merged = static_cast<EventId>(profile.events.size());
  if (merges) {
    profile.events.push_back(
        {.name = "probes", .description = "Hits of all probes", .kind = EventKind::kProbe});
  }
  Relabeller relabel(profile);
  for (Count& count : profile.counts) {
    const Event& event = profile.events[count.event];
    count.label = relabel.with(count.label, kEventKey, event.name);
    if (merges && is_probe(event)) count.event = merged;
  }
}

std::set<ThreadKey> active_threads(const Profile& profile) {
  std::vector<bool> moved(profile.tasks.size());
  for (const auto* counts : {&profile.counts, &profile.surroundings}) {
    for (const Count& count : *counts) {
      if (count.weight != 0 && !is_parked(profile, count)) moved[count.task] = true;
    }
  }
  std::set<ThreadKey> active;
  for (TaskId id = 0; id < moved.size(); ++id) {
    if (moved[id]) active.insert(thread_key(profile.tasks[id]));
  }
  return active;
}

void fold_parked_threads(Profile& profile) {
  const auto parked = [&](const Count& count) { return is_parked(profile, count); };
  if (std::ranges::none_of(profile.counts, parked)) return;
  const std::set<ThreadKey> active = active_threads(profile);
  const ImageId image = add_marker_image(profile, "[parked]");
  const LocationId marker = add_marker(profile, image, "[parked threads]");
  const StringId name = append_row(profile.strings, std::string("[parked]"));
  const TaskId task =
      append_row(profile.tasks, {.application = image, .comm = name, .cgroup = name});
  Relabeller relabel(profile);
  for (Count& count : profile.counts) {
    if (!is_parked(profile, count)) continue;
    if (active.contains(thread_key(profile.tasks[count.task]))) {
      count.label = relabel.with(count.label, kStateKey, kBlockedState);
    } else {
      count.task = task;
      count.leaf = marker;
      count.callers = stack_root(StackEnd::kNotRecorded);
    }
  }
}

void add_label_frames(Profile& profile) {
  std::optional<ImageId> wait_image;
  std::optional<ImageId> unsure_image;
  std::vector<LocationId> markers(profile.labels.size());
  std::map<std::string, LocationId> by_text;
  for (Count& count : profile.counts) {
    if (count.label == kNoLabel || is_parked(profile, count)) continue;
    std::optional<ImageId>& image = is_unsure(profile, count) ? unsure_image : wait_image;
    if (!image) image = add_marker_image(profile, &image == &wait_image ? "[waiting]" : "[unsure]");
    LocationId& marker = markers[count.label];
    if (marker == 0) {
      const auto [at, fresh] = by_text.try_emplace("[" + label_text(profile, count.label) + "]");
      if (fresh) at->second = add_marker(profile, *image, at->first);
      marker = at->second;
    }
    // A wait that was recorded without its place has only its label to show.
    if (count.leaf != kUnmappedLocation || count.callers >= kStackRoots) {
      count.callers = append_row(profile.stacks, {count.callers, count.leaf});
    }
    count.leaf = marker;
  }
}

std::string label_text(const Profile& profile, LabelId label) {
  std::string text;
  for (const Label& part : profile.labels[label]) {
    if (part.key == kWakerStackKey) continue;
    if (!text.empty()) text += ", ";
    if (part.key == kWakerKey) text += "woken by ";
    // A probe's number does not say what it is, as a name or a lock's address does.
    const bool is_number = parse_unsigned(part.text.substr(part.text.starts_with('-') ? 1 : 0)) &&
                           part.key != kWakerKey && part.key != kObjectKey && part.key != kLockKey;
    if (is_number) text += part.key + "=";
    text += part.text.empty() ? part.key : part.text;
  }
  return text;
}

}  // namespace oprof
