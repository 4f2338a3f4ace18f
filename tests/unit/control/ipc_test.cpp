#include <poll.h>
#include <rapidcheck.h>

#include <atomic>
#include <thread>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/ipc/client.h"
#include "libop/ipc/server.h"
#include "libop/ipc/session_lock.h"
#include "libop/ipc/socket.h"
#include "libop/ipc/status_page.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

class ServerThread {
 public:
  ServerThread(const std::string& directory, ControlServer::Handler handler)
      : server_(directory, std::nullopt), thread_([this, answer = std::move(handler)] {
          while (!done_) {
            std::vector<pollfd> watched;
            server_.watch(watched);
            ::poll(watched.data(), watched.size(), 10);
            server_.serve(answer);
          }
        }) {}
  ~ServerThread() {
    done_ = true;
    thread_.join();
  }

 private:
  ControlServer server_;
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

Reply agree(const Request&) { return {}; }

TEST_CASE("messages survive encoding, and no part of one passes for a whole") {
  CHECK(rc::check([](const std::string& first, const std::string& second, bool changed) {
    const Request request{Verb::kSave, first};
    const Reply reply{first, second, changed};
    RC_ASSERT(decode_request(encode(request)) == request);
    RC_ASSERT(decode_reply(encode(reply)) == reply);
    const std::string message = encode(request);
    RC_ASSERT(
        !decode_request(message.substr(0, *rc::gen::inRange<std::size_t>(0, message.size()))));
    RC_ASSERT(!decode_request(first));
  }));
}

TEST_CASE("a request reaches the daemon, however long the directory's path is") {
  const TempDir home;
  const std::string directory = home / std::string(GENERATE(1, 200), 'd');
  make_directories(directory);
  CHECK(request_dump(directory) == DumpOutcome::kNoDaemon);
  {
    const ServerThread daemon(directory, [](const Request& request) {
      if (request.argument == "taken") throw Error("it exists", "choose another");
      return Reply{.changed = request.argument == "new"};
    });
    CHECK(ask_daemon(directory, {Verb::kSave, "new"})->changed);
    CHECK_FALSE(ask_daemon(directory, {Verb::kSave, "empty"})->changed);
    CHECK_THROWS_WITH(ask_daemon(directory, {Verb::kSave, "taken"}), "it exists");
  }
  CHECK(list_directory(directory).empty());
}

TEST_CASE("clients that stall or talk nonsense do not keep others waiting") {
  const TempDir directory;
  const ServerThread daemon(directory.path(), agree);
  std::vector<UniqueFd> clients;
  for (int i = 0; i < 200; ++i) {
    clients.push_back(new_packet_socket());
    const bool connected = SocketAddress(directory.path()).connect(clients.back().get()) == 0;
    if (connected && i % 10 == 0) send_packet(clients.back().get(), "GET / HTTP/1.0");
  }
  CHECK(request_dump(directory.path(), kMinute) == DumpOutcome::kDone);
}

TEST_CASE("a client gives up on a frozen daemon, which then does not act on the request") {
  const TempDir directory;
  ControlServer frozen(directory.path(), std::nullopt);
  CHECK(request_dump(directory.path(), kMillisecond) == DumpOutcome::kNotDone);
  CHECK_THROWS_WITH(ask_daemon(directory.path(), {Verb::kReset}, kMillisecond),
                    Catch::Contains("does not answer"));
  int requests = 0;
  frozen.serve([&](const Request&) { return Reply{.changed = ++requests > 0}; });
  CHECK(requests == 0);
}

TEST_CASE("a session has one writer, and a dead one's lock is no obstacle") {
  const TempDir directory;
  {
    const SessionLock first = SessionLock::take(directory.path());
    CHECK_FALSE(first.was_stale());
    CHECK(lock_holder(directory.path()) == std::to_string(::getpid()));
    CHECK_THROWS_WITH(SessionLock::take(directory.path()), Catch::Contains("is in use by"));
    CHECK(first.is_in_place());
  }
  CHECK_FALSE(path_exists(directory / "lock"));

  directory.write("lock", "1\n");
  const SessionLock second = SessionLock::take(directory.path());
  CHECK(second.was_stale());
  remove_tree(directory.path());
  CHECK_FALSE(second.is_in_place());
}

TEST_CASE("the status page shows the latest status, and only while its daemon lives") {
  const TempDir directory;
  DaemonStatus status{.pid = ::getpid(), .started = 5, .settings = "IDLE=1\n"};
  std::string left_behind;
  {
    StatusPage page(directory.path(), std::nullopt, status);
    CHECK(read_daemon_status(directory.path()) == status);
    status.sampling = true;
    status.overhead = 0.25;
    status.losses = {{LossCause::kDiskFull, 7}};
    status.events = {{"TIMER:99Hz:0:1:1", 12, 0.5}};
    status.notices = {"one", "two"};
    page.publish(status);
    CHECK(read_daemon_status(directory.path()) == status);
    left_behind = read_file(directory / "status");
  }
  CHECK_FALSE(read_daemon_status(directory.path()));
  directory.write("status", left_behind);
  CHECK_FALSE(read_daemon_status(directory.path()));
}

}  // namespace
}  // namespace oprof::test
