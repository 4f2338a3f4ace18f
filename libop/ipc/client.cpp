#include "libop/ipc/client.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "libop/base/error.h"
#include "libop/ipc/process_status.h"
#include "libop/ipc/socket.h"

namespace oprof {
namespace {

// One request's connection, with one deadline for all that it waits for.
class DaemonCall {
 public:
  DaemonCall(const std::string& directory, Nanoseconds patience)
      : directory_(directory), deadline_(monotonic_now() + patience) {}

  // False if nobody listens.
  bool connect() {
    const SocketAddress address(directory_);
    while (address.connect(socket_.get()) != 0) {
      const int errnum = errno;
      if (errnum == ENOENT || errnum == ENOTDIR || errnum == ECONNREFUSED) return false;
      if (errnum != EAGAIN) {
        throw os_error("cannot reach the daemon of " + directory_, errnum,
                       errnum == EACCES ? kHowToGetAccess : "");
      }
      check_deadline();  // Its queue of connections is full.
      ::usleep(10000);
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) pid_ = peer.pid;
    return true;
  }

  void send(const std::string& message) {
    if (message.size() > kLargestMessage) {
      throw Error("the settings are too long to pass to the daemon", "shorten the --image list");
    }
    send_packet(socket_.get(), message);  // If the daemon has gone, receive() finds that out.
  }

  // Empty once the daemon has closed its end.
  std::string receive() {
    for (;;) {
      if (std::optional<std::string> message = receive_packet(socket_.get())) return *message;
      check_deadline();
      pollfd readable{socket_.get(), POLLIN, 0};
      ::poll(&readable, 1, 50);
    }
  }

 private:
  void check_deadline() const {
    if (process_status_field(std::to_string(pid_), "State").starts_with('T')) {
      throw Error(fmt::format("the daemon of {} (pid {}) is suspended", directory_, pid_),
                  fmt::format("resume it with `kill -CONT {}`", pid_));
    }
    if (monotonic_now() < deadline_) return;
    throw Error(fmt::format("the daemon of {} does not answer", directory_),
                fmt::format("see {0}/samples/oprofiled.log; `kill -9 $(cat {0}/lock)` ends it and "
                            "loses at most 5 s of samples",
                            directory_));
  }

  std::string directory_;
  Nanoseconds deadline_;
  UniqueFd socket_ = new_packet_socket();
  pid_t pid_ = 0;
};

}  // namespace

std::optional<Reply> ask_daemon(const std::string& directory, const Request& request,
                                Nanoseconds patience) {
  DaemonCall call(directory, patience);
  if (!call.connect()) return std::nullopt;
  call.send(encode(request));
  const std::string message = call.receive();
  if (message.empty()) {
    if (request.verb == Verb::kShutdown) return Reply{};
    if (request.verb == Verb::kPing) return std::nullopt;
    throw Error(fmt::format("the daemon of {} ended before it answered", directory),
                fmt::format("see {}/samples/oprofiled.log", directory));
  }
  std::optional<Reply> reply = decode_reply(message);
  if (!reply) {
    throw Error(fmt::format("the daemon of {} is of another version of oprof", directory),
                fmt::format("end it with `kill $(cat {}/lock)`, and start it again", directory));
  }
  if (!reply->failure.empty()) throw Error(reply->failure, reply->fix);
  if (request.verb == Verb::kShutdown) call.receive();  // It hangs up last of all.
  return reply;
}

DumpOutcome request_dump(const std::string& directory, Nanoseconds patience) {
  try {
    return ask_daemon(directory, {Verb::kDump}, patience) ? DumpOutcome::kDone
                                                          : DumpOutcome::kNoDaemon;
  } catch (const Error&) {
    return DumpOutcome::kNotDone;
  }
}

}  // namespace oprof
