// The Unix socket DIR/control, for both of its ends.
#pragma once

#include <sys/un.h>

#include <optional>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

inline constexpr const char* kSocketName = "control";

// An address holds only 107 bytes of path, so a long one goes through the directory's descriptor.
class SocketAddress {
 public:
  explicit SocketAddress(const std::string& directory);

  // As the system calls: 0, or -1 with errno.
  [[nodiscard]] int bind(int socket) const;
  [[nodiscard]] int connect(int socket) const;

 private:
  UniqueFd directory_;
  sockaddr_un address_{};
};

// None of these blocks.
UniqueFd new_packet_socket();
bool send_packet(int socket, const std::string& message);
// Nothing if none has come yet; empty if the peer has gone.
std::optional<std::string> receive_packet(int socket);

}  // namespace oprof
