#pragma once

#include <poll.h>
#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"
#include "libop/ipc/protocol.h"

namespace oprof {

// The daemon's end of DIR/control. It never blocks, so a client that stalls costs one descriptor
// until it is dropped. Root and the daemon's own user may ask for anything, and members of
// `readers` for a dump: the kernel's word on who the peer is decides, not only the file's mode.
class ControlServer {
 public:
  // An Error that it throws becomes the reply.
  using Handler = std::function<Reply(const Request&)>;

  // Replaces whatever socket is there, so hold the SessionLock.
  ControlServer(const std::string& directory, std::optional<gid_t> readers);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  // Appends what to wait on before calling serve().
  void watch(std::vector<pollfd>& watched) const;
  // Answers the requests that have arrived.
  void serve(const Handler& handler);
  // Hands over the connections that asked for a shutdown. They return once these are closed.
  std::vector<UniqueFd> take_leavers() { return std::move(leavers_); }

 private:
  struct Client {
    UniqueFd socket;
    Nanoseconds connected = 0;
  };

  void attend(Client& client, const Handler& handler);
  void check_permission(int socket, Verb verb) const;

  std::string path_;
  std::optional<gid_t> readers_;
  UniqueFd listener_;
  UniqueFd file_;  // The socket's name, to tell it from a successor's.
  std::vector<Client> clients_;
  std::vector<UniqueFd> leavers_;
};

}  // namespace oprof
