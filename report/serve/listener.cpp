#include "report/serve/listener.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof::serve {
namespace {

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

struct Authority {
  std::string_view host;  // An IPv6 address keeps its brackets.
  std::optional<std::uint16_t> port;
};

// Nothing unless it is HOST or HOST:PORT.
std::optional<Authority> parse_authority(std::string_view text) {
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  if (text.empty() || colon == 0) return std::nullopt;
  if (colon == std::string_view::npos) return Authority{text};
  const std::optional<std::uint64_t> port = parse_unsigned(text.substr(colon + 1), 10);
  if (!port || *port > UINT16_MAX) return std::nullopt;
  return Authority{text.substr(0, colon), static_cast<std::uint16_t>(*port)};
}

// Null if it has none.
Addresses addresses_of(std::string_view host, std::uint16_t port, int flags) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int fault =
      ::getaddrinfo(std::string(host).c_str(), std::to_string(port).c_str(), &hints, &found);
  return {fault == 0 ? found : nullptr, ::freeaddrinfo};
}

enum class Reach { kLoopback, kOneAddress, kEveryAddress };

Reach reach_of(const addrinfo& address) {
  if (address.ai_family == AF_INET) {
    const auto ip = ntohl(reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr.s_addr);
    if (ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) return Reach::kLoopback;
    return ip == INADDR_ANY ? Reach::kEveryAddress : Reach::kOneAddress;
  }
  const in6_addr* ip = &reinterpret_cast<const sockaddr_in6*>(address.ai_addr)->sin6_addr;
  if (IN6_IS_ADDR_LOOPBACK(ip)) return Reach::kLoopback;
  return IN6_IS_ADDR_UNSPECIFIED(ip) ? Reach::kEveryAddress : Reach::kOneAddress;
}

std::uint16_t bound_port(int socket) {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof address;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw os_error("cannot tell which port it listens on");
  }
  return ntohs(address.sin6_port);
}

std::string machine_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

}  // namespace

Listener listen_on(const std::string& address) {
  const std::optional<Authority> wanted = parse_authority(trim(address));
  if (!wanted || !wanted->port) {
    throw Error(fmt::format("--listen does not take \"{}\"", address),
                "give HOST:PORT, such as 127.0.0.1:8080, [::1]:8080, or 0.0.0.0:8080 for every "
                "address");
  }
  const std::string action = "cannot listen on " + address;
  const Addresses found = addresses_of(wanted->host, *wanted->port, 0);
  if (!found) throw Error(action + ": that host has no address", "give one of this machine's");

  int errnum = 0;
  for (const addrinfo* one = found.get(); one != nullptr; one = one->ai_next) {
    UniqueFd socket(::socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        ::bind(socket.get(), one->ai_addr, one->ai_addrlen) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
      errnum = errno;
      if (errnum == EADDRINUSE) break;  // Else the name would lead to two servers.
      continue;
    }
    const Reach reach = reach_of(*one);
    const std::uint16_t port = bound_port(socket.get());
    return {std::move(socket),
            reach == Reach::kEveryAddress ? machine_name() : std::string(wanted->host), port,
            reach == Reach::kLoopback};
  }
  throw os_error(action, errnum,
                 errnum == EADDRINUSE || errnum == EACCES
                     ? "choose another port, or 0 for any free one"
                     : "give one of this machine's addresses");
}

bool is_own_host(std::string_view header, const Listener& listener,
                 const std::vector<std::string>& more_names) {
  const std::optional<Authority> named = parse_authority(header);
  if (!named) return false;
  const auto is_named = [&](std::string_view name) {
    const std::optional<Authority> own = parse_authority(name);
    return own && equals_ignoring_case(own->host, named->host);
  };
  if (is_named("localhost") || is_named(listener.host) || std::ranges::any_of(more_names, is_named))
    return true;
  const Addresses literal = addresses_of(named->host, 0, AI_NUMERICHOST);
  return literal && (!listener.on_loopback || reach_of(*literal) == Reach::kLoopback);
}

}  // namespace oprof::serve
