// What is said over DIR/control. A connection carries one request and one reply, each a single
// packet, so neither side ever waits for the rest of a message.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace oprof {

inline constexpr std::size_t kLargestMessage = 65536;
inline constexpr const char* kHowToGetAccess =
    "use sudo, or join the group oprofile (`sudo usermod -aG oprofile $USER`) and log in again";

enum class Verb {
  kDump,
  kStart,
  kStop,
  kSave,  // The argument is the name.
  kReset,
  kConfigure,  // The argument is the text of a daemonrc.
  kPing,
  kShutdown,
  kSnapshot,  // The argument is the name.
};

struct Request {
  Verb verb = Verb::kDump;
  std::string argument;

  bool operator==(const Request&) const = default;
};

struct Reply {
  std::string failure;  // The cause; empty on success.
  std::string fix;
  bool changed = true;  // False if there was nothing to do, such as a second stop.

  bool operator==(const Reply&) const = default;
};

std::string encode(const Request& request);
std::string encode(const Reply& reply);
// Nothing for a malformed message, or one of another version of the protocol.
std::optional<Request> decode_request(std::string_view message);
std::optional<Reply> decode_reply(std::string_view message);

}  // namespace oprof
