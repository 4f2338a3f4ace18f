#include "libop/present/hosts.h"

#include <fmt/format.h>

#include <string_view>
#include <unordered_set>

#include "libop/base/text.h"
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
  std::unordered_set<std::string_view> seen;
  for (const Host& host : profile.hosts) {
    if (seen.insert(host.name).second) names.push_back(host.name);
  }
  return names;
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
