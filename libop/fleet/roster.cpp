#include "libop/fleet/roster.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "libop/base/time_ranges.h"
#include "libop/model/machines.h"
#include "libop/model/steps.h"
#include "libop/present/hosts.h"
#include "libop/query/loading.h"

namespace oprof {
namespace {

// What a host may take beyond its interval: its next commit, late names, and a retry.
constexpr Nanoseconds kShippingTime = kMinute;

std::optional<HostId> look_up_host(const std::unordered_map<std::uint64_t, HostId>& hosts,
                                   std::uint64_t id) {
  const auto found = hosts.find(id);
  return found == hosts.end() ? std::nullopt : std::optional(found->second);
}

// A daemon's samples should go on until now. Those of operf end when it does.
bool is_late(const Origin& origin, WallTime last, TimeRange asked, TimeRange covered) {
  const WallTime newest = origin.recording.expires ? wall_now() : covered.end;
  return last + kTick < std::min(asked.end, newest - origin.interval - kShippingTime);
}

}  // namespace

Roster::Roster(ClickHouse& server, const Criteria& criteria, TimeRange time) {
  const std::vector<std::string>& names = criteria.specification().hosts;
  std::vector<KnownOrigin> known = read_origins(server, names, time);
  // A key that some host has is no cgroup's or count's, so a host that lacks it is not chosen.
  std::vector<LabelChoice> required = criteria.specification().labels;
  std::erase_if(required, [&](const LabelChoice& choice) {
    return std::ranges::count(choice.values, "") != 0 ||
           std::ranges::none_of(known, [&](const KnownOrigin& origin) {
             return find_label(origin.recording.host.labels, choice.key) != nullptr;
           });
  });
  for (KnownOrigin& origin : known) {
    const Host& host = origin.recording.host;
    expected_.erase(host.name);
    const auto is_lacking = [&](const LabelChoice& choice) {
      return find_label(host.labels, choice.key) == nullptr;
    };
    if (!criteria.may_choose(host) || std::ranges::any_of(required, is_lacking)) continue;
    expected_[host.name] = positions_[origin.stored_id] = chosen_.size();
    chosen_.push_back(std::move(origin));
  }
  is_everyone_ =
      names.empty() && chosen_.size() == known.size() && criteria.specification().labels.empty();
}

const KnownOrigin* Roster::find(std::uint64_t origin) const {
  const auto found = positions_.find(origin);
  return found == positions_.end() ? nullptr : &chosen_[found->second];
}

Separation Roster::separation() const {
  if (chosen_.empty()) return {};
  Separation apart = chosen_.back().recording.separation;
  if (expected_.size() > 1) apart.thread = apart.cpu = false;
  return apart;
}

Where Roster::with_recordings(Where where) const {
  if (is_everyone_) return where;
  std::vector<std::uint64_t> ids(chosen_.size());
  std::ranges::transform(chosen_, ids.begin(), &KnownOrigin::recording_id);
  return where.add(where.among({"recording"}, ids));
}

Where Roster::with_origins(Where where) const {
  if (is_everyone_) return where;
  std::vector<std::uint64_t> ids(chosen_.size());
  std::ranges::transform(chosen_, ids.begin(), &KnownOrigin::stored_id);
  return with_recordings(where.add(where.among({"origin"}, ids)));
}

void Roster::number_hosts(const Survey& survey, Profile& profile) {
  profile.separation = separation();
  std::unordered_set<std::uint64_t> present;
  for (const Piece& piece : survey.pieces()) {
    present.insert(piece.origin);
    is_everyone_ &= positions_.contains(piece.origin);  // One may have joined just now.
  }
  std::map<std::tuple<std::string, std::string, std::uint64_t>, HostId> ids;
  for (const KnownOrigin& origin : chosen_) {
    if (!present.contains(origin.stored_id)) continue;
    const Recording& recording = origin.recording;
    const std::uint64_t labels = origin.labels_id();
    const auto [host, is_new] = ids.try_emplace(
        {recording.host.name, recording.host.boot_id, labels}, profile.hosts.size());
    if (is_new) profile.hosts.push_back(recording.host);
    hosts_by_origin_[origin.stored_id] = host->second;
    hosts_by_labels_.try_emplace(labels, host->second);
    profile.system_wide |= recording.system_wide;
    if (!recording.command.empty()) profile.command = recording.command;
  }
  for (const KnownOrigin& origin : chosen_) {
    const Host& host = origin.recording.host;
    if (const auto id = ids.find({host.name, host.boot_id, origin.labels_id()}); id != ids.end())
      hosts_at_any_time_[origin.stored_id] = id->second;
  }
}

void Roster::describe(const Survey& survey, TimeRange time, bool cpu_time, Profile& profile) {
  number_hosts(survey, profile);
  for (const Piece& piece : survey.pieces()) {
    const KnownOrigin* origin = find(piece.origin);
    if (origin == nullptr) continue;
    const TimeRange covered = covering_steps(piece.outline, time);
    const std::uint64_t samples =
        prorated(static_cast<Nanoseconds>(piece.samples), piece.outline, covered);
    profile.recorded_samples += samples;
    add_coverage(profile, hosts_by_origin_.at(piece.origin), piece.outline, time, {}, samples,
                 cpu_time && piece.timed);
    if (piece.coarse) profile.coarsest_step = std::max(profile.coarsest_step, kMinute);
    ends_[piece.origin] = std::max(ends_[piece.origin], covered.end);
  }
  join_coverage(profile);
  tell_machines_apart(profile.hosts, spans_of_hosts(profile));
  note_missing_time(survey, time, profile);
}

void Roster::note_missing_time(const Survey& survey, TimeRange time, Profile& profile) const {
  std::map<HostId, std::vector<TimeRange>> by_machine;
  for (const auto& [host, own] : profile.host_coverage) {
    std::vector<TimeRange>& ranges = by_machine[profile.hosts[host].machine];
    ranges.insert(ranges.end(), own.all.begin(), own.all.end());
  }
  std::vector<std::string> interrupted;
  std::multimap<std::string_view, WallTime> last_samples;
  for (auto& [machine, ranges] : by_machine) {
    const std::string& name = profile.hosts[machine].name;
    ranges = join_ranges(std::move(ranges));
    profile.host_time += total_length(ranges);
    if (ranges.size() > 1) interrupted.push_back(name);
    if (!ranges.empty()) last_samples.emplace(name, ranges.back().end);
  }
  std::ranges::sort(interrupted);
  // With one host, the gaps are the profile's own.
  if (by_machine.size() > 1 && !interrupted.empty())
    add_notice(profile.notices, "there are gaps in the samples of " + some_of(interrupted));
  for (const auto& [name, origin] : expected_) {
    // It has shipped, but with other events.
    if (survey.origins_left_out().contains(chosen_[origin].stored_id)) continue;
    const auto [first, end] = last_samples.equal_range(name);
    if (first == end) profile.absent_hosts.push_back({name});
    for (auto last = first; last != end; ++last) {
      if (is_late(chosen_[origin], last->second, time, profile.range()))
        profile.absent_hosts.push_back({name, last->second});
    }
  }
  for (const std::string& line : absence_lines(profile)) add_notice(profile.notices, line);
}

std::optional<HostId> Roster::host_of(std::uint64_t origin) const {
  return look_up_host(hosts_by_origin_, origin);
}

std::optional<HostId> Roster::host_at_any_time(std::uint64_t origin) const {
  return look_up_host(hosts_at_any_time_, origin);
}

std::optional<HostId> Roster::host_labelled(std::uint64_t labels) const {
  return look_up_host(hosts_by_labels_, labels);
}

}  // namespace oprof
