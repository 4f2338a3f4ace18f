#include "daemon/tasks/taskstats.h"

#include <linux/genetlink.h>
#include <linux/netlink.h>
#include <linux/taskstats.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string>

#include "events/cpus.h"
#include "libop/base/byte_reader.h"
#include "libop/base/unique_fd.h"

namespace oprof {
namespace {

// Places in struct taskstats. The header that we are built with cannot tell them, since version 15
// (Linux 6.14) put six new fields before them, and version 16 moved those to the end.
constexpr std::size_t kRunTimeAt = 72;      // cpu_run_virtual_total
constexpr std::size_t kUserTimeAt = 152;    // ac_utime
constexpr std::size_t kSystemTimeAt = 160;  // ac_stime
constexpr std::size_t kShiftInVersion15 = 48;
constexpr std::size_t kLongestMessage = 4096;
constexpr int kSocketBytes = 4 << 20;

Bytes find_attribute(Bytes attributes, std::uint16_t type) {
  ByteReader reader(attributes);
  while (reader.remaining() >= sizeof(nlattr)) {
    const auto attribute = reader.read<nlattr>();
    if (attribute.nla_len < sizeof attribute) break;
    const Bytes value =
        reader.take(std::min(attribute.nla_len - sizeof attribute, reader.remaining()));
    if ((attribute.nla_type & NLA_TYPE_MASK) == type) return value;
    reader.skip(NLA_ALIGN(attribute.nla_len) - attribute.nla_len);
  }
  return {};
}

Bytes attributes_of(Bytes message) {
  return message.subspan(std::min<std::size_t>(message.size(), NLMSG_HDRLEN + GENL_HDRLEN));
}

bool send_request(int socket, std::uint16_t family, std::uint8_t command, std::uint16_t attribute,
                  const std::string& text, std::uint16_t flags) {
  struct Head {
    nlmsghdr message;
    genlmsghdr generic;
    nlattr attribute;
  } head{};
  std::string request(sizeof head + NLA_ALIGN(text.size() + 1), '\0');
  head.message = {.nlmsg_len = static_cast<std::uint32_t>(request.size()),
                  .nlmsg_type = family,
                  .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
  head.generic = {.cmd = command, .version = 1};
  head.attribute = {static_cast<std::uint16_t>(sizeof(nlattr) + text.size() + 1), attribute};
  std::memcpy(request.data(), &head, sizeof head);
  text.copy(request.data() + sizeof head, text.size());
  return send(socket, request.data(), request.size(), 0) >= 0;
}

// The kernel has answered by the time that send() returns.
Bytes receive(int socket, std::vector<std::byte>& buffer) {
  const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
  return Bytes(buffer).first(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
}

bool was_acknowledged(int socket, std::vector<std::byte>& buffer) {
  for (Bytes reply = receive(socket, buffer); !reply.empty(); reply = receive(socket, buffer)) {
    ByteReader reader(reply);
    if (reader.read<nlmsghdr>().nlmsg_type == NLMSG_ERROR) return reader.read<int>() == 0;
  }
  return false;
}

class Taskstats final : public ExitAccounting {
 public:
  bool listen();
  void read(std::vector<ThreadAccount>& accounts) override;

 private:
  UniqueFd socket_{socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_GENERIC)};
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kLongestMessage);
  const Nanoseconds tick_ = kernel_tick();
};

bool Taskstats::listen() {
  const int fd = socket_.get();
  if (!send_request(fd, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME,
                    TASKSTATS_GENL_NAME, 0)) {
    return false;
  }
  const auto family =
      ByteReader(find_attribute(attributes_of(receive(fd, buffer_)), CTRL_ATTR_FAMILY_ID))
          .read<std::uint16_t>();
  setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &kSocketBytes, sizeof kSocketBytes);
  // The kernel forgets a listener by itself once its socket is closed.
  return family != 0 &&
         send_request(fd, family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_REGISTER_CPUMASK,
                      format_cpu_list(possible_cpus()), NLM_F_ACK) &&
         was_acknowledged(fd, buffer_);
}

void Taskstats::read(std::vector<ThreadAccount>& accounts) {
  for (;;) {
    const Bytes message = receive(socket_.get(), buffer_);
    if (message.empty() && errno != ENOBUFS) return;
    ThreadAccount account{.doubt = tick_};
    if (parse_taskstats(message, account)) accounts.push_back(account);
  }
}

}  // namespace

bool parse_taskstats(Bytes message, ThreadAccount& account) {
  const Bytes thread = find_attribute(attributes_of(message), TASKSTATS_TYPE_AGGR_PID);
  ByteReader stats(find_attribute(thread, TASKSTATS_TYPE_STATS));
  const std::size_t shift = stats.read<std::uint16_t>() == 15 ? kShiftInVersion15 : 0;
  stats.seek(offsetof(taskstats, ac_exitcode));
  account.wait_status = stats.read<std::int32_t>();
  const auto field = [&](std::size_t offset) {
    stats.seek(offset + shift);
    return static_cast<Nanoseconds>(stats.read<std::uint64_t>());
  };
  account.tid = ByteReader(find_attribute(thread, TASKSTATS_TYPE_PID)).read<std::uint32_t>();
  account.cpu_time = field(kRunTimeAt);
  // Without delay accounting there are only the times that the scheduler's tick estimates.
  if (account.cpu_time == 0) {
    account.cpu_time = (field(kUserTimeAt) + field(kSystemTimeAt)) * kMicrosecond;
  }
  return stats.ok();
}

std::unique_ptr<ExitAccounting> open_taskstats() {
  auto taskstats = std::make_unique<Taskstats>();
  return taskstats->listen() ? std::move(taskstats) : nullptr;
}

}  // namespace oprof
