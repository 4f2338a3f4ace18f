#include "daemon/collector/cpu_watch.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <string_view>

#include "libop/base/text.h"

namespace oprof {

CpuWatch::CpuWatch()
    : socket_(
          socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT)) {
  const sockaddr_nl kernel_events{.nl_family = AF_NETLINK, .nl_groups = 1};
  if (bind(fd(), reinterpret_cast<const sockaddr*>(&kernel_events), sizeof kernel_events) != 0) {
    socket_.reset();
  }
}

void CpuWatch::add_changed_cpus(std::vector<int>& cpus) {
  std::array<char, 64> start{};  // Such as "online@/devices/system/cpu/cpu1".
  while (recv(fd(), start.data(), start.size() - 1, 0) > 0) {
    const std::string_view headline = start.data();
    for (const std::string_view prefix :
         {"online@/devices/system/cpu/cpu", "offline@/devices/system/cpu/cpu"}) {
      if (!headline.starts_with(prefix)) continue;
      if (const auto cpu = parse_unsigned(headline.substr(prefix.size()), 10)) {
        cpus.push_back(static_cast<int>(*cpu));
      }
    }
  }
}

}  // namespace oprof
