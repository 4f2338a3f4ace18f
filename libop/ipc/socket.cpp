#include "libop/ipc/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include "libop/base/error.h"
#include "libop/ipc/protocol.h"

namespace oprof {

SocketAddress::SocketAddress(const std::string& directory) {
  std::string path = directory + "/" + kSocketName;
  if (path.size() >= sizeof address_.sun_path) {
    directory_.reset(::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    path = fmt::format("/proc/self/fd/{}/{}", directory_.get(), kSocketName);
  }
  address_.sun_family = AF_UNIX;
  path.copy(address_.sun_path, path.size());
}

int SocketAddress::bind(int socket) const {
  return ::bind(socket, reinterpret_cast<const sockaddr*>(&address_), sizeof address_);
}

int SocketAddress::connect(int socket) const {
  return ::connect(socket, reinterpret_cast<const sockaddr*>(&address_), sizeof address_);
}

UniqueFd new_packet_socket() {
  UniqueFd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) throw os_error("cannot create a socket");
  return socket;
}

bool send_packet(int socket, const std::string& message) {
  return ::send(socket, message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

std::optional<std::string> receive_packet(int socket) {
  std::string message(kLargestMessage, '\0');
  const ssize_t size = ::recv(socket, message.data(), message.size(), MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  message.resize(size < 0 ? 0 : size);
  return message;
}

}  // namespace oprof
