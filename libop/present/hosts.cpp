#include "libop/present/hosts.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/model/machines.h"
#include "libop/present/phrases.h"

namespace oprof {

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kMostNamed = 10;
  if (names.size() <= kMostNamed) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kMostNamed}, ", "),
                     names.size() - kMostNamed);
}

std::vector<std::string> host_names(const Profile& profile) {
  std::vector<std::string> names;
  for (const HostId host : machines_among(profile.hosts)) names.push_back(profile.hosts[host].name);
  std::ranges::sort(names);
  return names;
}

void note_shared_names(Profile& profile) {
  const std::vector<std::string> names = host_names(profile);
  std::vector<std::string> shared;
  for (auto name = names.begin(); name != names.end();) {
    const auto next = std::upper_bound(name, names.end(), *name);
    if (next - name > 1) shared.push_back(fmt::format("{} are {}", next - name, *name));
    name = next;
  }
  if (shared.empty()) return;
  add_notice(profile.notices,
             fmt::format("machines that ran at the same time share a name ({}), and what is shown "
                         "for it is their sum; give each its own, by hostname or opship --host",
                         some_of(shared)));
}

std::vector<std::string> absence_lines(const Profile& profile) {
  std::vector<std::string> late;
  std::vector<std::string> silent;
  for (const AbsentHost& host : profile.absent_hosts) {
    if (host.last == 0) {
      silent.push_back(host.name);
    } else {
      late.push_back(fmt::format("{} (nothing after {})", host.name, format_time(host.last)));
    }
  }
  std::vector<std::string> lines;
  if (!late.empty()) {
    lines.push_back(
        fmt::format("{} late: {}", counted(late.size(), "host is", "hosts are"), some_of(late)));
  }
  if (!silent.empty()) {
    lines.push_back(fmt::format("{} silent, with nothing in this time: {}",
                                counted(silent.size(), "host is", "hosts are"), some_of(silent)));
  }
  return lines;
}

}  // namespace oprof
