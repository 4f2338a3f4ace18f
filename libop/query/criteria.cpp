#include "libop/query/criteria.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/model/cgroup_labels.h"

namespace oprof {
namespace {

// An empty list chooses everything.
template <typename Item, typename Matches>
bool chooses_any(const std::vector<Item>& list, Matches matches) {
  return list.empty() || std::any_of(list.begin(), list.end(), matches);
}

bool chooses_number(const std::vector<std::uint64_t>& list, std::uint64_t number) {
  return chooses_any(list, [&](std::uint64_t item) { return item == number; });
}

bool chooses_text(const std::vector<std::string>& globs, const std::string& text) {
  return chooses_any(globs, [&](const std::string& glob) { return glob_matches(glob, text); });
}

// A script that asked for a hardware event finds the timer that stood in for it.
bool is_called(const Event& event, const std::string& name) {
  const std::string wanted = to_lower(name);
  if (wanted == "all" || glob_matches(wanted, to_lower(event.name))) return true;
  const std::vector<std::string> asked = split_list(to_lower(event.requested));
  return std::any_of(asked.begin(), asked.end(), [&](const std::string& spec) {
    return spec == wanted || spec.starts_with(wanted + ":");
  });
}

bool is_short_id(const std::string& text) {
  return text.size() >= 12 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// A value as a report shows it chooses itself, even "[other]".
bool chooses_value(const LabelChoice& choice, const std::string& value) {
  return chooses_any(choice.values, [&](const std::string& glob) {
    return glob == value || glob_matches(glob, value) ||
           (choice.key == kContainerKey && is_short_id(glob) && value.starts_with(glob));
  });
}

// A cgroup goes by its path or by any part of it, and holds those below it: "ssh",
// "ssh.service", "/system.slice", or the first digits of a container's id.
bool is_in_cgroup(const std::string& path, const std::string& glob) {
  if (glob_matches(glob, path) || glob_matches(glob + "/*", path)) return true;
  if (is_short_id(glob) && path.find(glob) != std::string::npos) return true;
  if (glob.starts_with('/')) return false;
  const std::string enclosed = "/" + path + "/";
  return glob_matches("*/" + glob + "/*", enclosed) ||
         glob_matches("*/" + glob + ".service/*", enclosed);
}

std::vector<ImagePattern> patterns_for(const std::vector<std::string>& typed) {
  return std::vector<ImagePattern>(typed.begin(), typed.end());
}

bool comes_from_cgroup(const LabelChoice& choice) {
  return choice.key == kContainerKey || choice.key == kPodKey;
}

}  // namespace

std::string narrowing_words(const Specification& specification) {
  std::vector<std::string> words = specification.words;
  std::erase_if(words, [](const std::string& word) {
    const std::string tag = to_lower(word.substr(0, word.find(':') + 1));
    return tag == "archive:" || tag == "session:" || tag == "session-exclude:" || tag == "host:" ||
           tag == "since:" || tag == "until:";
  });
  if (specification.own_code_only) words.emplace_back("--exclude-dependent");
  return join(words, " ");
}

Criteria::Criteria(const Specification& specification)
    : specification_(specification),
      images_(patterns_for(specification.images)),
      libraries_(patterns_for(specification.library_images)),
      excluded_images_(patterns_for(specification.excluded_images)),
      excluded_libraries_(patterns_for(specification.excluded_library_images)) {}

bool Criteria::needs_to_consider_images() const {
  for (const auto* patterns : {&images_, &libraries_, &excluded_images_, &excluded_libraries_}) {
    if (std::ranges::any_of(*patterns, &ImagePattern::needs_to_consider)) return true;
  }
  return false;
}

void Criteria::consider(const std::vector<Image>& images) {
  for (auto* patterns : {&images_, &libraries_, &excluded_images_, &excluded_libraries_}) {
    for (ImagePattern& pattern : *patterns) {
      for (const Image& image : images) pattern.consider(image);
    }
  }
}

void Criteria::find_trees(const ProcessTable& processes) {
  tree_members_ = processes.trees_of(specification_.trees);
}

bool Criteria::may_choose(const Host& host) const {
  return chooses_text(specification_.hosts, host.name) &&
         std::ranges::all_of(specification_.labels, [&](const LabelChoice& choice) {
           const Label* label = find_label(host.labels, choice.key);
           return label == nullptr || chooses_value(choice, label->text);
         });
}

bool Criteria::needs_threads_or_cpus() const {
  return !specification_.cpus.empty() || !specification_.tgids.empty() ||
         !specification_.tids.empty() || !specification_.trees.empty();
}

bool Criteria::chooses_tasks() const {
  const Specification& asked = specification_;
  return !asked.tgids.empty() || !asked.tids.empty() || !asked.comms.empty() ||
         !asked.cgroups.empty() || !asked.images.empty() || !asked.excluded_images.empty() ||
         !asked.library_images.empty() || !asked.labels.empty();
}

bool Criteria::chooses_tasks_by_counts() const {
  return !specification_.library_images.empty() ||
         !std::ranges::all_of(specification_.labels, comes_from_cgroup);
}

bool Criteria::in_chosen_tree(HostId host, std::uint32_t pid, WallTime start) const {
  return chooses_number(specification_.trees, pid) || tree_members_.contains({host, pid, start});
}

bool Criteria::chooses_memory(const ProcessMemory& process) const {
  const Image program{.kind = ImageKind::kFile,
                      .path = process.program.empty() ? process.name : process.program};
  const auto matches = [&](const ImagePattern& pattern) { return pattern.matches(program); };
  const auto holds = [&](const std::string& glob) { return is_in_cgroup(process.cgroup, glob); };
  // A process has only the labels that its cgroup gives it.
  const auto has_label = [&](const LabelChoice& choice) -> bool {
    if (!comes_from_cgroup(choice)) return true;
    const Labels labels = cgroup_labels(process.cgroup);
    const Label* label = find_label(labels, choice.key);
    return label != nullptr ? chooses_value(choice, label->text)
                            : std::ranges::count(choice.values, "") != 0;
  };
  return chooses_any(images_, matches) && std::ranges::none_of(excluded_images_, matches) &&
         std::ranges::all_of(specification_.labels, has_label) &&
         chooses_text(specification_.comms, process.name) &&
         chooses_any(specification_.cgroups, holds) &&
         chooses_number(specification_.tgids, process.pid) &&
         chooses_number(specification_.tids, process.pid) &&
         in_chosen_tree(process.host, process.pid, process.start);
}

CountChooser::CountChooser(const Criteria& criteria, const Catalog& catalog)
    : criteria_(criteria),
      specification_(criteria.specification_),
      catalog_(catalog),
      comms_(catalog.strings.size()),
      cgroups_(catalog.strings.size()) {
  for (const Event& event : catalog.events) {
    events_.push_back(event.kind != EventKind::kCpuClock &&
                      chooses_any(specification_.events,
                                  [&](const auto& name) { return is_called(event, name); }) &&
                      chooses_any(specification_.counts,
                                  [&](auto count) {
                                    return count == event.count || count == event.frequency_hz;
                                  }) &&
                      chooses_number(specification_.unit_masks, event.unit_mask));
  }
  for (const Image& image : catalog.images) {
    const auto matches = [&](const ImagePattern& pattern) { return pattern.matches(image); };
    const auto listed = [&](const std::vector<ImagePattern>& patterns) {
      return std::any_of(patterns.begin(), patterns.end(), matches);
    };
    const bool allowed = !listed(criteria.excluded_images_);
    images_.push_back({listed(criteria.images_), allowed,
                       allowed && chooses_any(criteria.libraries_, matches) &&
                           !listed(criteria.excluded_libraries_)});
  }
  any_code_ = specification_.images.empty() && !specification_.own_code_only &&
              std::ranges::all_of(images_, &ImageVerdict::allowed_as_code);
  if (specification_.labels.empty()) return;
  host_labels_ = judge({});
  cgroup_labels_.resize(catalog.strings.size());
  count_labels_.reserve(catalog.labels.size());
  for (const Labels& labels : catalog.labels) count_labels_.push_back(judge(labels));
}

void CountChooser::use_host(HostId host, const Labels& labels) {
  host_ = host;
  host_labels_ = judge(labels);
}

CountChooser::LabelVerdicts CountChooser::judge(const Labels& labels) const {
  LabelVerdicts verdicts;
  verdicts.reserve(specification_.labels.size());
  for (const LabelChoice& choice : specification_.labels) {
    const Label* label = find_label(labels, choice.key);
    verdicts.push_back(label != nullptr ? std::optional(chooses_value(choice, label->text))
                                        : std::nullopt);
  }
  return verdicts;
}

// Of labels with one key, the host's stands, and then the cgroup's.
bool CountChooser::allows_labels(StringId cgroup, LabelId label) {
  if (host_labels_.empty()) return true;
  LabelVerdicts& of_cgroup = cgroup_labels_[cgroup];
  if (of_cgroup.empty()) of_cgroup = judge(cgroup_labels(catalog_.strings[cgroup]));
  for (std::size_t key = 0; key < of_cgroup.size(); ++key) {
    const bool if_absent = std::ranges::count(specification_.labels[key].values, "") != 0;
    if (!host_labels_[key].value_or(
            of_cgroup[key].value_or(count_labels_[label][key].value_or(if_absent)))) {
      return false;
    }
  }
  return true;
}

bool CountChooser::allows(const Task& task) {
  std::optional<bool>& comm = comms_[task.comm];
  if (!comm) comm = chooses_text(specification_.comms, catalog_.strings[task.comm]);
  std::optional<bool>& cgroup = cgroups_[task.cgroup];
  if (!cgroup) {
    cgroup = chooses_any(specification_.cgroups, [&](const std::string& glob) {
      return is_in_cgroup(catalog_.strings[task.cgroup], glob);
    });
  }
  return *comm && *cgroup && images_[task.application].allowed_as_application &&
         chooses_number(specification_.tgids, task.pid) &&
         chooses_number(specification_.tids, task.tid) &&
         criteria_.in_chosen_tree(host_, task.pid, task.process_start);
}

bool CountChooser::chooses_a_level() const {
  for (EventId id = 0; id < events_.size(); ++id) {
    if (events_[id] && catalog_.events[id].measure.is_level) return true;
  }
  return false;
}

bool CountChooser::chooses_place(const Task& task, std::uint32_t cpu, LocationId leaf) const {
  if (!chooses_number(specification_.cpus, cpu)) return false;
  if (any_code_) return true;
  const ImageId code = catalog_.locations[leaf].image;
  if (!images_[code].allowed_as_code) return false;
  if (specification_.images.empty())
    return !specification_.own_code_only || code == task.application;
  return images_[code].named || (images_[task.application].named && !specification_.own_code_only);
}

bool CountChooser::chooses_traced(std::string_view kind, const std::string& name) const {
  for (EventId id = 0; id < events_.size(); ++id) {
    if (events_[id] && catalog_.events[id].name == name) return true;
  }
  return specification_.counts.empty() && specification_.unit_masks.empty() &&
         chooses_any(specification_.events, [&](const std::string& word) {
           return equals_ignoring_case(word, kind) || is_called({.name = name}, word);
         });
}

bool CountChooser::allows(const Count& count, const Task& task) {
  return chooses_place(task, count.cpu, count.leaf) && allows_labels(task.cgroup, count.label);
}

void CountChooser::apply(Slice& slice) {
  std::vector<bool> tasks(slice.tasks.size());
  for (std::size_t id = 0; id < tasks.size(); ++id) tasks[id] = allows(slice.tasks[id]);
  std::erase_if(slice.counts, [&](const Count& count) {
    return !tasks[count.task] || !allows(count, slice.tasks[count.task]);
  });
}

}  // namespace oprof
