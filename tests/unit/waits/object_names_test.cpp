#include "daemon/sources/waits/object_names.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/sources/waits/records.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using namespace std::string_literals;

constexpr std::uint64_t kFirstNameId = std::uint64_t{bpf::kNameTag} << bpf::kTagShift;

std::string name_record(bpf::object_name name, const std::string& given,
                        const std::string& walked) {
  name.given_size = given.size();
  return std::string(text_of(std::as_bytes(std::span(&name, 1)))).append(given).append(walked);
}

std::string named(bpf::object_name name, const std::string& given, const std::string& walked = "") {
  name.id = kFirstNameId;
  ObjectNames names;
  REQUIRE(names.add(bytes_of(name_record(name, given, walked))));
  return names.name_of(name.id);
}

TEST_CASE("a path is what was walked and then what was given") {
  const bpf::object_name whole{.form = bpf::kWholePath};
  CHECK(named(whole, "") == "/");
  CHECK(named(whole, "", "log\0var\0"s) == "/var/log");
  CHECK(named(whole, "//etc/./passwd") == "/etc/passwd");
  CHECK(named(whole, "../../../link/../x", "log\0var\0"s) == "/link/../x");
  CHECK(named({.form = bpf::kCutPath}, "", "b\0a\0"s) == ".../a/b");
  CHECK(named({.form = bpf::kPathless}, "", "[eventfd]\0"s) == "[eventfd]");
  CHECK(named({.form = bpf::kPathless, .inode = 5, .mode = S_IFIFO}, "", "\0"s) == "pipe:[5]");
}

TEST_CASE("a socket is named by its peer, or else by itself") {
  bpf::object_name socket{.form = bpf::kPeerSocket,
                          .inode = 8,
                          .family = AF_INET6,
                          .socket_type = SOCK_STREAM,
                          .port = htons(80)};
  inet_pton(AF_INET6, "2001:db8::1", socket.address);
  CHECK(named(socket, "") == "tcp:[2001:db8::1]:80");
  inet_pton(AF_INET6, "::ffff:192.0.2.1", socket.address);
  CHECK(named(socket, "") == "tcp:192.0.2.1:80");
  socket.family = AF_UNIX;
  CHECK(named(socket, "\0bus"s) == "unix:@bus");
  socket.form = bpf::kLocalSocket;
  CHECK(named(socket, "/run/x\0junk"s) == "unix:/run/x (local)");
  CHECK(named(socket, "") == "unix:[8]");
}

TEST_CASE("names that are still asked for outlive any number of others") {
  ObjectNames names;
  std::size_t fresh_starts = 0;
  for (std::uint64_t id = kFirstNameId; fresh_starts < 3; ++id) {
    names.add(bytes_of(name_record({.id = id}, "kept", "")));
    if (!names.start_afresh_if_full()) continue;
    ++fresh_starts;
    CHECK(names.name_of(kFirstNameId) == "/kept");
  }
  CHECK(names.name_of(kFirstNameId + 1) == "[unknown]");
  CHECK_FALSE(names.add(bytes_of(name_record({}, "cut", "")).first(sizeof(bpf::object_name) + 1)));
}

}  // namespace
}  // namespace oprof::test
