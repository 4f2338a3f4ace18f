#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof::serve {

struct Listener {
  UniqueFd socket;
  std::string host;  // As a URL has it. This machine's name, if it listens on every address.
  std::uint16_t port = 0;
  bool on_loopback = false;
};

// "HOST:PORT", where port 0 is any free one.
Listener listen_on(const std::string& address);

// Whether a Host header names this server. Any other name may be one that a web site has pointed
// at our address, in order to read the answers. The port may differ, as it does in a tunnel.
bool is_own_host(std::string_view header, const Listener& listener,
                 const std::vector<std::string>& more_names);

}  // namespace oprof::serve
