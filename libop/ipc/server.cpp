#include "libop/ipc/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "libop/base/error.h"
#include "libop/ipc/file_lock.h"
#include "libop/ipc/socket.h"

namespace oprof {
namespace {

constexpr std::size_t kMostClients = 64;
constexpr Nanoseconds kLongestSilence = kMinute;

std::vector<gid_t> supplementary_groups_of_peer(int socket) {
  socklen_t size = 0;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  return groups;
}

bool has_hung_up(int socket) {
  pollfd state{socket, 0, 0};
  return ::poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
}

}  // namespace

ControlServer::ControlServer(const std::string& directory, std::optional<gid_t> readers)
    : path_(directory + "/" + kSocketName), readers_(readers), listener_(new_packet_socket()) {
  ::unlink(path_.c_str());
  const bool listening =
      SocketAddress(directory).bind(listener_.get()) == 0 &&
      (!readers || ::chown(path_.c_str(), static_cast<uid_t>(-1), *readers) == 0) &&
      ::chmod(path_.c_str(), readers ? 0660 : 0600) == 0 && ::listen(listener_.get(), 256) == 0;
  if (!listening) {
    const int errnum = errno;
    throw os_error("cannot listen on " + path_, errnum);
  }
  file_.reset(::open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

ControlServer::~ControlServer() {
  if (is_file_at(file_.get(), path_)) ::unlink(path_.c_str());
}

void ControlServer::watch(std::vector<pollfd>& watched) const {
  watched.push_back({listener_.get(), POLLIN, 0});
  for (const Client& client : clients_) watched.push_back({client.socket.get(), POLLIN, 0});
}

void ControlServer::serve(const Handler& handler) {
  for (Client& client : clients_) attend(client, handler);
  std::erase_if(clients_, [](const Client& client) { return !client.socket; });

  // Only so many at a time, lest a flood keep the caller from its other work.
  for (std::size_t accepted = 0; accepted < kMostClients && leavers_.empty(); ++accepted) {
    Client client{UniqueFd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
                  monotonic_now()};
    if (!client.socket) break;
    attend(client, handler);
    if (client.socket) clients_.push_back(std::move(client));
    if (clients_.size() > kMostClients) clients_.erase(clients_.begin());
  }
}

void ControlServer::attend(Client& client, const Handler& handler) {
  if (!leavers_.empty()) return;
  const std::optional<std::string> message = receive_packet(client.socket.get());
  if (!message) {
    if (monotonic_now() - client.connected > kLongestSilence) client.socket.reset();
    return;
  }
  UniqueFd socket = std::move(client.socket);
  // A client that gave up has told its user of a failure, so a late reset must not happen.
  if (message->empty() || has_hung_up(socket.get())) return;
  try {
    const std::optional<Request> request = decode_request(*message);
    if (!request) throw Error("the daemon does not understand the request", "restart the daemon");
    check_permission(socket.get(), request->verb);
    send_packet(socket.get(), encode(handler(*request)));
    if (request->verb == Verb::kShutdown) leavers_.push_back(std::move(socket));
  } catch (const Error& error) {
    send_packet(socket.get(), encode(Reply{.failure = error.what(), .fix = error.fix()}));
  }
}

void ControlServer::check_permission(int socket, Verb verb) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    throw os_error("the daemon cannot tell who is asking");
  }
  if (peer.uid == 0 || peer.uid == ::geteuid()) return;
  if (verb != Verb::kDump) throw Error("only root may control the daemon", "use sudo");

  std::vector<gid_t> groups = supplementary_groups_of_peer(socket);
  groups.push_back(peer.gid);
  if (!readers_ || std::find(groups.begin(), groups.end(), *readers_) == groups.end()) {
    throw Error("only root and the group oprofile may ask for a dump", kHowToGetAccess);
  }
}

}  // namespace oprof
