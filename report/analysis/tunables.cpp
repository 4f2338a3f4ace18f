#include "report/analysis/tunables.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "libop/base/text.h"

namespace oprof {
namespace {

using TunablesByName = std::map<std::pair<HostId, std::string_view>, TunableChange>;

// Gives the changes on the way.
std::vector<TunableChange> follow_tunables(const Profile& profile, TunablesByName& latest) {
  std::vector<TunableChange> changes;
  for (const Tunable& tunable : profile.tunables) {
    TunableChange& change = latest[{tunable.host, tunable.name}];
    change = {&tunable, change.after};
    if (change.before != nullptr) changes.push_back(change);
  }
  return changes;
}

std::string value_in_a_sentence(const std::string& value) {
  return value.empty() || value.find(' ') != std::string::npos ? fmt::format("\"{}\"", value)
                                                               : value;
}

// Where hosts differ, each of their values.
std::map<std::string_view, std::string> last_values(const Profile& profile) {
  std::map<std::string_view, std::set<std::string>> of_hosts;
  for (const TunableChange& last : last_tunables(profile)) {
    of_hosts[last.after->name].insert(last.after->value);
  }
  std::map<std::string_view, std::string> values;
  for (const auto& [name, all] : of_hosts) values[name] = join({all.begin(), all.end()}, " or ");
  return values;
}

}  // namespace

std::string TunableChange::describe() const {
  return printable(fmt::format("{} changed from {} to {}", after->name,
                               value_in_a_sentence(before->value),
                               value_in_a_sentence(after->value)));
}

std::string TunableDifference::describe() const {
  return printable(fmt::format("{} is {}, and was {} in the baseline", name,
                               value_in_a_sentence(after), value_in_a_sentence(before)));
}

std::vector<TunableChange> tunable_changes(const Profile& profile) {
  TunablesByName latest;
  return follow_tunables(profile, latest);
}

std::vector<TunableChange> last_tunables(const Profile& profile) {
  TunablesByName latest;
  follow_tunables(profile, latest);
  std::vector<TunableChange> all;
  all.reserve(latest.size());
  for (const auto& [name, change] : latest) all.push_back(change);
  return all;
}

std::vector<TunableDifference> tunable_differences(const Profile& baseline,
                                                   const Profile& changed) {
  const auto before = last_values(baseline);
  std::vector<TunableDifference> differences;
  for (const auto& [name, value] : last_values(changed)) {
    const auto old = before.find(name);
    if (old == before.end() || old->second == value) continue;
    differences.push_back({std::string(name), old->second, value});
  }
  return differences;
}

}  // namespace oprof
