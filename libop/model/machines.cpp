#include "libop/model/machines.h"

#include <algorithm>
#include <map>
#include <string_view>

namespace oprof {
namespace {

struct Boot {
  TimeRange span;
  std::vector<HostId> hosts;  // In a fleet, one for each set of labels.
};

// A board that loses power may come back with its clock a little behind.
bool may_follow(TimeRange earlier, TimeRange later) {
  return earlier.end - later.begin <= std::min(earlier.length(), later.length()) / 2;
}

// Each boot goes to the machine that has been down for longest, if any is.
void share_out_boots(std::vector<Boot> boots, std::vector<Host>& hosts) {
  std::ranges::stable_sort(boots, {}, [](const Boot& boot) { return boot.span.begin; });
  std::multimap<WallTime, const Boot*> last_boots;  // By their ends.
  for (const Boot& boot : boots) {
    HostId machine = boot.hosts.front();
    const auto oldest = last_boots.begin();
    if (oldest != last_boots.end() && may_follow(oldest->second->span, boot.span)) {
      machine = hosts[oldest->second->hosts.front()].machine;
      last_boots.erase(oldest);
    }
    for (const HostId host : boot.hosts) hosts[host].machine = machine;
    last_boots.emplace(boot.span.end, &boot);
  }
}

}  // namespace

void tell_machines_apart(std::vector<Host>& hosts, std::span<const TimeRange> spans) {
  std::map<std::string_view, std::map<std::string_view, Boot>> by_name;
  for (HostId host = 0; host < hosts.size(); ++host) {
    Boot& boot = by_name[hosts[host].name][hosts[host].boot_id];
    boot.span = boot.span.spanning(spans[host]);
    boot.hosts.push_back(host);
  }
  for (auto& [name, by_id] : by_name) {
    std::vector<Boot> boots;
    boots.reserve(by_id.size());
    for (auto& [id, boot] : by_id) boots.push_back(std::move(boot));
    share_out_boots(std::move(boots), hosts);
  }
}

std::vector<TimeRange> spans_of_hosts(const Profile& profile) {
  std::vector<TimeRange> spans(profile.hosts.size());
  for (const auto& [host, own] : profile.host_coverage) {
    if (!own.all.empty()) spans[host] = {own.all.front().begin, own.all.back().end};
  }
  return spans;
}

std::vector<HostId> machines_among(const std::vector<Host>& hosts) {
  std::vector<HostId> machines;
  for (HostId host = 0; host < hosts.size(); ++host) {
    if (hosts[host].machine == host) machines.push_back(host);
  }
  return machines;
}

}  // namespace oprof
