#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "libop/fleet/origins.h"
#include "libop/fleet/pieces.h"
#include "libop/query/criteria.h"

namespace oprof {

// The hosts that a specification chooses, by their names and their labels.
class Roster {
 public:
  Roster(ClickHouse& server, const Criteria& criteria, TimeRange time);

  // Oldest first. Some may have no samples in that time.
  [[nodiscard]] const std::vector<KnownOrigin>& origins() const { return chosen_; }
  [[nodiscard]] const KnownOrigin* find(std::uint64_t origin) const;
  // The latest one's. Threads and CPUs are set apart only for a single host.
  [[nodiscard]] Separation separation() const;
  // Narrows `where` to their recordings, or further to their rows.
  [[nodiscard]] Where with_recordings(Where where) const;
  [[nodiscard]] Where with_origins(Where where) const;

  // Fills the profile's hosts, and what it says of time and losses.
  void describe(const Survey& survey, TimeRange time, bool cpu_time, Profile& profile);
  // After that, a position in the profile's hosts: an origin's, or the first with these labels.
  [[nodiscard]] std::optional<HostId> host_of(std::uint64_t origin) const;
  [[nodiscard]] std::optional<HostId> host_labelled(std::uint64_t labels) const;
  // Also for an earlier or a later recording of one of those hosts.
  [[nodiscard]] std::optional<HostId> host_at_any_time(std::uint64_t origin) const;
  // Where the samples of an origin that has some end.
  [[nodiscard]] WallTime end_of(std::uint64_t origin) const { return ends_.at(origin); }

 private:
  void number_hosts(const Survey& survey, Profile& profile);
  void note_missing_time(const Survey& survey, TimeRange time, Profile& profile) const;

  std::vector<KnownOrigin> chosen_;
  std::unordered_map<std::uint64_t, std::size_t> positions_;
  // By host name: its latest origin, if that is chosen. Else the host now has other labels.
  std::map<std::string, std::size_t> expected_;
  bool is_everyone_ = false;
  std::unordered_map<std::uint64_t, HostId> hosts_by_origin_, hosts_by_labels_, hosts_at_any_time_;
  std::unordered_map<std::uint64_t, WallTime> ends_;
};

}  // namespace oprof
