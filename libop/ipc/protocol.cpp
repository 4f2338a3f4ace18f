#include "libop/ipc/protocol.h"

#include "libop/ipc/fields.h"

namespace oprof {
namespace {

constexpr std::string_view kProtocol = "oprof control 1";

}  // namespace

std::string encode(const Request& request) {
  std::string message;
  put_text(message, kProtocol);
  put_number(message, static_cast<std::uint64_t>(request.verb));
  put_text(message, request.argument);
  return message;
}

std::string encode(const Reply& reply) {
  std::string message;
  put_text(message, kProtocol);
  put_text(message, reply.failure);
  put_text(message, reply.fix);
  put_number(message, reply.changed ? 1 : 0);
  return message;
}

std::optional<Request> decode_request(std::string_view message) {
  ByteReader in(bytes_of(message));
  if (take_text(in) != kProtocol) return std::nullopt;
  const std::uint64_t verb = take_number(in);
  std::string argument = take_text(in);
  if (!in.ok() || !in.at_end() || verb > static_cast<std::uint64_t>(Verb::kSnapshot)) {
    return std::nullopt;
  }
  return Request{static_cast<Verb>(verb), std::move(argument)};
}

std::optional<Reply> decode_reply(std::string_view message) {
  ByteReader in(bytes_of(message));
  if (take_text(in) != kProtocol) return std::nullopt;
  Reply reply{.failure = take_text(in), .fix = take_text(in), .changed = take_number(in) != 0};
  return in.ok() ? std::optional(reply) : std::nullopt;
}

}  // namespace oprof
