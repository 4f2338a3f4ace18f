#include "report/analysis/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>
#include <string>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

constexpr double kNoiseErrors = 3;

// One profile's images, each under a key that it shares with its counterpart, if it has one.
struct ComparedImages {
  std::map<std::string, const Image*> unmatched;  // By path.
  std::map<std::string, std::string> keys;
  std::set<std::string> programs;

  explicit ComparedImages(const Profile& profile) {
    std::vector<bool> used(profile.images.size());
    std::vector<bool> is_program(profile.images.size());
    std::vector<bool> seen(profile.stacks.size());
    for (const Count& count : profile.counts) {
      used[profile.locations[count.leaf].image] = true;
      is_program[profile.tasks[count.task].application] = true;
      for (StackId at = count.callers; at >= kStackRoots && !seen[at];
           at = profile.stacks[at].parent) {
        seen[at] = true;
        used[profile.locations[profile.stacks[at].location].image] = true;
      }
    }
    for (ImageId id = 0; id < used.size(); ++id) {
      const Image& image = profile.images[id];
      keys.try_emplace(image.path, image.path);
      if (used[id]) unmatched.try_emplace(image.path, &image);
      if (is_program[id] && image.kind == ImageKind::kFile) programs.insert(image.path);
    }
  }
};

// "libz.so.1.2.13" and "libz.so.1.3" are both "libz.so".
std::string without_version(std::string_view name) {
  std::string rest;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto is_digit = [&](std::size_t at) {
      return at < name.size() && std::isdigit(static_cast<unsigned char>(name[at])) != 0;
    };
    if ((name[i] == '.' || name[i] == '-') && is_digit(i + 1)) {
      while (is_digit(i + 1)) ++i;
    } else {
      rest += name[i];
    }
  }
  return rest;
}

// Pairs the images that are alone, on each side, in having their trait. An empty one is none.
template <typename Trait>
void pair_images(ComparedImages& baseline, ComparedImages& changed, Trait trait) {
  std::map<std::string, std::pair<std::vector<std::string>, std::vector<std::string>>> sharing;
  for (const auto& [path, image] : baseline.unmatched) {
    sharing[trait(*image, baseline)].first.push_back(path);
  }
  for (const auto& [path, image] : changed.unmatched) {
    sharing[trait(*image, changed)].second.push_back(path);
  }
  for (const auto& [name, paths] : sharing) {
    if (name.empty() || paths.first.size() != 1 || paths.second.size() != 1) continue;
    baseline.keys[paths.first[0]] = paths.second[0];
    baseline.unmatched.erase(paths.first[0]);
    changed.unmatched.erase(paths.second[0]);
  }
}

void match_images(ComparedImages& baseline, ComparedImages& changed) {
  using Side = const ComparedImages&;
  pair_images(baseline, changed, [](const Image& image, Side) { return image.path; });
  pair_images(baseline, changed,
              [](const Image& image, Side) { return std::string(image_name(image)); });
  pair_images(baseline, changed,
              [](const Image& image, Side) { return without_version(image_name(image)); });
  pair_images(baseline, changed, [](const Image& image, Side side) -> std::string {
    if (image.kind == ImageKind::kKernel) return "kernel";
    if (image.kind == ImageKind::kJit) return "jit";
    return side.programs.size() == 1 && side.programs.contains(image.path) ? "program" : "";
  });
}

// The compiler numbers its clones of a function anew in each build: "f.constprop.3" is
// "f.constprop".
std::string without_clone_numbers(const std::string& name) {
  const std::size_t dot = name.find('.');
  return dot == std::string::npos ? name : name.substr(0, dot) + without_version(name.substr(dot));
}

std::pair<std::string, std::string> comparison_key(const Functions& functions, FunctionId id,
                                                   const ComparedImages& images) {
  const Image& image = functions.image(id);
  const std::string& key = images.keys.at(image.path);
  if (functions.is_named(id)) {
    const std::string& name = functions.symbol(id).name;
    // Many scripts have a `main`.
    const std::string& file = functions.profile().strings[functions.symbol(id).definition.file];
    if (!file.empty()) return {key, fmt::format("{} {}", name, base_name(file))};
    return {key, image.kind == ImageKind::kJit ? name : without_clone_numbers(name)};
  }
  if (functions[id].symbol == kNoSymbol) return {key, {}};
  // An offset means the same function only in the same file.
  return {key, image.content_id + "+" + std::to_string(functions.symbol(id).start)};
}

// Pairs functions of one name: those at the same address, then the rest in order of address.
void pair_namesakes(const Functions& baseline, std::vector<FunctionId> before,
                    const Functions& changed, std::vector<FunctionId> after,
                    std::vector<FunctionPair>& pairs) {
  const auto start_in = [](const Functions& functions) {
    return [&functions](FunctionId id) {
      const Symbol& symbol = functions.symbol(id);
      return is_script(symbol) ? symbol.definition.first_line
                               : stable_start(functions.image(id), symbol);
    };
  };
  std::ranges::sort(before, {}, start_in(baseline));
  std::ranges::sort(after, {}, start_in(changed));
  if (before.size() != after.size()) {
    std::erase_if(before, [&](FunctionId id) {
      const auto same = std::ranges::find(after, start_in(baseline)(id), start_in(changed));
      if (same == after.end()) return false;
      pairs.push_back({id, *same});
      after.erase(same);
      return true;
    });
  }
  for (std::size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
    FunctionPair& pair = pairs.emplace_back();
    if (i < before.size()) pair.baseline = before[i];
    if (i < after.size()) pair.changed = after[i];
  }
}

std::string counted_event_names(const Profile& profile, const std::vector<EventId>& events) {
  std::vector<std::string> names;
  names.reserve(events.size());
  for (const EventId event : events) names.push_back(profile.events[event].name);
  return join(names, ", ");
}

using NewNames = std::map<std::string, std::string>;

// As threads bear them.
NewNames renamed_programs(const Profile& baseline, const Profile& changed) {
  constexpr std::size_t kCommLength = 15;
  ComparedImages old_images(baseline);
  ComparedImages new_images(changed);
  match_images(old_images, new_images);
  NewNames names;
  for (const std::string& path : old_images.programs) {
    names.emplace(base_name(path).substr(0, kCommLength),
                  base_name(old_images.keys.at(path)).substr(0, kCommLength));
  }
  return names;
}

void align_generated_code(Profile& profile) {
  const bool several_jits = std::ranges::count(profile.images, ImageKind::kJit, &Image::kind) > 1;
  for (Image& image : profile.images) {
    if (image.kind == ImageKind::kAnonymous)
      image.path.resize(std::min(image.path.size(), image.path.find(" (tgid:")));
    if (image.kind == ImageKind::kJit && several_jits && image.path.ends_with(".jo"))
      image.path = "*.jo";
  }
}

void align_threads(Profile& profile, const NewNames& names) {
  const auto new_name = [&](const std::string& name) {
    const auto found = names.find(name);
    return found == names.end() ? name : found->second;
  };
  std::map<StringId, StringId> comms;
  for (Task& task : profile.tasks) {
    const auto [at, fresh] = comms.try_emplace(task.comm, profile.strings.size());
    if (fresh) profile.strings.push_back(new_name(profile.strings[task.comm]));
    task.comm = at->second;
  }
  for (Labels& labels : profile.labels) {
    for (Label& label : labels) {
      if (label.key == kStateKey && label.text == kParkedState) label.text = kBlockedState;
      if (label.key != kWakerKey || label.text.starts_with('[')) continue;
      label.text = new_name(label.text.substr(0, label.text.rfind(':')));
    }
  }
}

}  // namespace

void align_profiles(Profile& baseline, Profile& changed) {
  align_generated_code(baseline);
  align_generated_code(changed);
  align_threads(baseline, renamed_programs(baseline, changed));
  align_threads(changed, {});
}

std::vector<FunctionPair> match_functions(const Functions& baseline, const Functions& changed) {
  ComparedImages old_images(baseline.profile());
  ComparedImages new_images(changed.profile());
  match_images(old_images, new_images);
  using Ids = std::vector<FunctionId>;
  std::map<std::pair<std::string, std::string>, std::pair<Ids, Ids>> by_key;
  for (FunctionId id = 1; id < baseline.size(); ++id) {
    by_key[comparison_key(baseline, id, old_images)].first.push_back(id);
  }
  for (FunctionId id = 1; id < changed.size(); ++id) {
    by_key[comparison_key(changed, id, new_images)].second.push_back(id);
  }
  std::vector<FunctionPair> pairs = {{kTruncatedFunction, kTruncatedFunction}};
  for (const auto& [key, ids] : by_key) {
    pair_namesakes(baseline, ids.first, changed, ids.second, pairs);
  }
  return pairs;
}

std::vector<EventPair> match_events(const Profile& baseline, const Profile& changed) {
  const std::vector<EventId> before = counted_events(scales_of(baseline));
  const std::vector<EventId> after = counted_events(scales_of(changed));
  std::vector<EventPair> pairs;
  for (const EventId id : after) {
    const Event& event = changed.events[id];
    const auto same = std::ranges::find_if(before, [&](EventId other) {
      return baseline.events[other].name == event.name &&
             baseline.events[other].unit_mask == event.unit_mask;
    });
    if (same != before.end()) pairs.push_back({*same, id});
  }
  // With one event on each side, the user asks how the shares of the two events differ.
  if (pairs.empty() && before.size() == 1 && after.size() == 1) return {{before[0], after[0]}};
  if (pairs.empty()) {
    throw Error("the two profiles share no event: the first has " +
                    counted_event_names(baseline, before) + ", the second " +
                    counted_event_names(changed, after),
                "choose one on each side with event:NAME");
  }
  return pairs;
}

bool within_noise(Tally baseline, Tally baseline_total, Tally changed, Tally changed_total) {
  if (baseline_total.samples == 0 || changed_total.samples == 0) return true;
  const double before = percent_of(baseline, baseline_total) / 100;
  const double after = percent_of(changed, changed_total) / 100;
  const auto old_samples = static_cast<double>(baseline_total.samples);
  const auto new_samples = static_cast<double>(changed_total.samples);
  const double pooled = (before * old_samples + after * new_samples) / (old_samples + new_samples);
  const double error = std::sqrt(pooled * (1 - pooled) * (1 / old_samples + 1 / new_samples));
  return std::abs(after - before) <= kNoiseErrors * error;
}

}  // namespace oprof
