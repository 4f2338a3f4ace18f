#include "daemon/sources/waits/object_names.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "daemon/sources/waits/records.h"
#include "daemon/sources/waits/syscall_names.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kMostObjectNames = 1 << 15;

std::string path_name(const bpf::object_name& name, std::string_view given,
                      std::string_view walked) {
  std::vector<std::string_view> parts = split(walked, '\0');
  std::erase(parts, "");
  std::ranges::reverse(parts);
  if (name.form == bpf::kPathless && given.empty()) {
    if (!parts.empty() && parts[0] != "/") return std::string(parts[0]);
    return S_ISFIFO(name.mode) ? fmt::format("pipe:[{}]", name.inode) : "[anonymous file]";
  }
  // What was walked has no symbolic links. After what was given, ".." may lead anywhere.
  bool in_walked = true;
  for (const std::string_view part : split(given, '/')) {
    if (part.empty() || part == ".") continue;
    in_walked = in_walked && part == "..";
    if (!in_walked) {
      parts.push_back(part);
    } else if (!parts.empty()) {
      parts.pop_back();
    }
  }
  return fmt::format("{}/{}", name.form == bpf::kWholePath ? "" : "...", fmt::join(parts, "/"));
}

std::string inet_address(const bpf::object_name& name) {
  in6_addr address{};
  std::memcpy(&address, name.address, sizeof address);
  const bool is_mapped = name.family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
  const bool is_v6 = name.family == AF_INET6 && !is_mapped;
  char text[INET6_ADDRSTRLEN] = {};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, name.address + (is_mapped ? 12 : 0), text, sizeof text);
  const char* protocol = name.socket_type == SOCK_STREAM  ? "tcp"
                         : name.socket_type == SOCK_DGRAM ? "udp"
                                                          : "ip";
  return fmt::format("{}:{}:{}", protocol, is_v6 ? fmt::format("[{}]", text) : text,
                     ntohs(name.port));
}

std::string socket_name(const bpf::object_name& name, std::string_view given) {
  const char* side = name.form == bpf::kLocalSocket ? " (local)" : "";
  if (name.family == AF_INET || name.family == AF_INET6) return inet_address(name) + side;
  if (name.family != AF_UNIX) return fmt::format("socket:[{}]", name.inode);
  if (given.empty()) return fmt::format("unix:[{}]", name.inode);
  const bool is_abstract = given[0] == '\0';
  given.remove_prefix(is_abstract ? 1 : 0);
  return fmt::format("unix:{}{}{}", is_abstract ? "@" : "", given.substr(0, given.find('\0')),
                     side);
}

}  // namespace

bool ObjectNames::add(Bytes record) {
  ByteReader in(record);
  const auto name = in.read<bpf::object_name>();
  const std::string_view given = text_of(in.take(name.given_size));
  const std::string_view walked = text_of(in.take(in.remaining()));
  if (!in.ok()) return false;
  const bool is_socket = name.form == bpf::kPeerSocket || name.form == bpf::kLocalSocket;
  names_[name.id] = is_socket ? socket_name(name, given) : path_name(name, given, walked);
  return true;
}

std::string ObjectNames::name_of(std::uint64_t object) {
  const std::uint64_t tag = object >> bpf::kTagShift;
  if (tag == bpf::kFutexTag) return fmt::format("{:#x}", object);
  if (tag == bpf::kCallTag) {
    return fmt::format("[{}]", syscall_name(static_cast<std::uint16_t>(object),
                                            (object & bpf::kObjectIs32BitCall) != 0));
  }
  if (auto earlier = earlier_names_.extract(object)) names_.insert(std::move(earlier));
  const auto found = names_.find(object);
  return found != names_.end() ? found->second : "[unknown]";
}

bool ObjectNames::start_afresh_if_full() {
  if (names_.size() < kMostObjectNames) return false;
  earlier_names_ = std::exchange(names_, {});
  return true;
}

}  // namespace oprof
