#include <fmt/format.h>

#include <csignal>

#include "libop/base/text.h"
#include "tests/e2e/views/known_session.h"
#include "tests/e2e/views/page_profiles.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

struct Reply {
  std::uint64_t status = 0;
  std::string headers;
  std::string body;
};

class Served {
 public:
  explicit Served(const std::string& command) : process("exec " + command) {
    REQUIRE(eventually([&] { return process.out().ends_with('\n') || !is_alive(process.pid()); }));
    INFO(process.err());
    address = trim(process.out());
    REQUIRE_THAT(address, Catch::StartsWith("http://127.0.0.1:") && Contains("/?token="));
    origin = address.substr(0, address.find("/?"));
    token = address.substr(address.find('=') + 1);
  }

  [[nodiscard]] std::string curl(const std::string& path, const std::string& options) const {
    return fmt::format("curl -q --noproxy '*' -sSi --path-as-is {} {}", options,
                       quote(origin + path));
  }
  [[nodiscard]] std::string query(const std::string& words,
                                  const std::string& path = "/api/v1/report") const {
    return curl(
        path, fmt::format("-G --oauth2-bearer {} --data-urlencode {}", token, quote("q=" + words)));
  }
  [[nodiscard]] Reply get(const std::string& path, const std::string& options = "") const {
    return reply_to(curl(path, options));
  }
  [[nodiscard]] Reply ask(const std::string& words) const { return reply_to(query(words)); }

  static Reply reply_to(const std::string& command) {
    const std::string text = output_of(command);
    const std::size_t blank = text.find("\r\n\r\n");
    return {parse_unsigned(split_words(text).at(1)).value_or(0), text.substr(0, blank),
            text.substr(blank + 4)};
  }

  Background process;
  std::string address;
  std::string origin;
  std::string token;
};

// A copy of opserve beside an opreport that hangs on the word "hang", and crashes on "crash".
class FaultyTools {
 public:
  FaultyTools() {
    files_.write("opreport", fmt::format(R"(#!/bin/bash
case ${{*: -1}} in
  hang) sleep 300 & echo $! >{}; wait;;
  crash) kill -KILL $$;;
esac
exec {} "$@")",
                                         quote(files_ / "pid"), quote(build_path("bin/opreport"))));
    output_of("chmod +x opreport; cp " + quote(build_path("bin/opserve")) + " .", files_.path());
  }

  [[nodiscard]] std::string opserve() const { return quote(files_ / "opserve"); }
  // Of a process that the hanging query started.
  [[nodiscard]] pid_t await_hang() const {
    std::string text;
    REQUIRE(eventually(
        [&] { return (text = try_read_file(files_ / "pid").value_or("")).ends_with('\n'); }));
    remove_tree(files_ / "pid");
    return std::stoi(text);
  }

 private:
  TempDir files_;
};

// Two hosts that work for a minute each day. On day 20, web-2 has a burst of two seconds.
void add_month(const KnownSession& session) {
  for (const std::uint64_t host : {1, 2}) {
    ProfileBuilder builder;
    for (Nanoseconds day = 0; day <= 30; ++day) {
      for (Nanoseconds time = 0; time < kMinute; time += day == 20 ? kTick : kSecond) {
        const Nanoseconds at = day * kDay + time;
        builder.add({.stack = {"main", "serve"}, .samples = 10 * host, .at = at});
        if (host == 2 && day == 20 && time >= 30 * kSecond && time < 32 * kSecond)
          builder.add({.stack = {"main", "compact"}, .samples = 70, .at = at});
      }
    }
    Profile profile = builder.build();
    profile.hosts.front().name = profile.hosts.front().boot_id = fmt::format("web-{}", host);
    profile.coverage.front().end = kProfileStart + 30 * kDay + kMinute;
    profile.processes = {{.pid = 100, .start = kProfileStart, .name = "demo"}};
    session.add("month", profile);
  }
}

TEST_CASE("opserve gives opreport's JSON for the same words, and what is new") {
  NEEDS_PROGRAM("curl");
  const KnownSession known;
  const Served served(known.command("opserve", ""));
  for (const char* words :
       {"", "-l --top 3 'comm:de*'", "--tree event:page-faults", "--list-sessions",
        "--timeline --format=json since:@1700000002 until:@1700000005",
        "-l { session:before } { }"}) {
    INFO(words);
    const Reply reply = served.ask(words);
    CHECK(reply.status == 200);
    CHECK(reply.body == known.report(std::string("--format=json ") + words));
  }
  CHECK(served.ask("comm:nobody").status == 404);
  CHECK(served.ask("since:teatime").status == 400);

  CHECK(served.ask("session:new").status == 422);
  known.add("new", ProfileBuilder().add({{"main", "fresh"}}).build());
  CHECK_THAT(served.ask("-l session:new").body, Contains("fresh"));

  add_month(known);
  CHECK_THAT(served.ask("--fail-above=1 session:month { host:web-1 } { host:web-2 }").headers,
             Contains("200 OK") && Contains("Opreport-Status: 3"));
}

TEST_CASE("opserve answers only its own site, and only with the token") {
  NEEDS_PROGRAM("curl");
  const KnownSession known;
  Served served(known.command("opserve", "--allow-host=Profiles.example"));
  const std::string bearer = "--oauth2-bearer " + served.token;
  CHECK(served.get("/health").status == 200);
  for (const char* path :
       {"/", "/page", "/api/v1/report", "/other", "/health/../page", "/?token", "/?token=0"}) {
    INFO(path);
    CHECK(served.get(path).status == 401);
    CHECK(served.get(path, bearer + "0").status == 401);
  }
  const Reply page = served.get("/?token=" + served.token);
  CHECK(page.status == 200);
  CHECK_THAT(page.headers, Contains(served.token + "; Path=/; HttpOnly"));

  const auto status_with = [&](const std::string& header) {
    return served.get("/", bearer + " -H " + quote(header)).status;
  };
  CHECK(status_with("Host: localhost:1") == 200);
  CHECK(status_with("Host: [::1]:1") == 200);
  CHECK(status_with("Host: profiles.example") == 200);
  CHECK(status_with("Origin: " + served.origin) == 200);
  for (const char* header :
       {"Host: other.example", "Host: localhost.other.example", "Host: 192.0.2.1",
        "Host:", "Origin: http://other.example", "Origin: null", "Origin: http://127.0.0.1:1"}) {
    INFO(header);
    CHECK(status_with(header) / 100 == 4);
  }
  CHECK(served.get("/api/v1/report", bearer + " -d q=-l").status == 405);
  CHECK(served.get("/../../" + known.path() + "/samples", bearer).status == 404);
  CHECK(served.get("/api/v1/report?words=-l", bearer).status == 400);

  ::kill(served.process.pid(), SIGTERM);
  const Outcome end = served.process.wait();
  CHECK(end.status == 0);
  CHECK_THAT(end.err, !Contains(served.token));
}

TEST_CASE("a request to opserve cannot say where to read or write") {
  NEEDS_PROGRAM("curl");
  const KnownSession known;
  const KnownSession other;
  const TempDir here;
  const Served served(known.command("opserve", ""));
  for (const char* form :
       {"--session-dir=@", "--session-dir = @", "session:@", "SESSION: current,@", "session:..",
        "session:~", "archive:@", "{ session:@ } { }", "-lp @", "--root=@", "--history",
        "--credentials=@", "--format=html", "--help"}) {
    std::string words = form;
    if (const std::size_t at = words.find('@'); at != std::string::npos)
      words.replace(at, 1, other.path());
    INFO(words);
    const Reply reply = served.ask(words);
    CHECK(reply.status == 400);
    CHECK_THAT(reply.body, Catch::StartsWith("{\"error\":") && Contains("a request"));
  }
  CHECK(served.ask("--fleet=" + served.origin).status == 400);
  CHECK(served.ask("-o " + here / "written").status == 400);
  CHECK(Served::reply_to(served.query("--output-file=" + here / "written", "/page")).status == 400);
  CHECK(list_directory(here.path()).empty());
}

TEST_CASE("opserve holds a query to its time, memory and number, and outlives it") {
  NEEDS_PROGRAM("curl");
  NEEDS_PLAIN_BUILD();
  const KnownSession known;
  const FaultyTools tools;
  const auto has_ended = [](pid_t pid) { return eventually([&] { return !is_alive(pid); }); };

  const Served brief(known.command(tools.opserve(), "--max-time=50ms"));
  const Reply late = brief.ask("hang");
  CHECK(late.status == 504);
  CHECK_THAT(late.body, Contains("50 ms") && Contains("--max-time"));

  known.add("deep", sprawling_profile());
  const Served small(known.command("opserve", "--max-memory=1M"));
  const Reply large = Served::reply_to(small.query("session:deep", "/page"));
  CHECK(large.status == 507);
  CHECK_THAT(large.body, Contains("--max-memory"));

  const FaultyTools more_tools;
  Served single(known.command(more_tools.opserve(), "--max-queries=1"));
  CHECK(single.ask("crash").status == 500);
  pid_t hung = 0;
  {
    const Background client(single.query("hang"));
    hung = more_tools.await_hang();
    CHECK(single.ask("-l").status == 429);
    CHECK(single.get("/health").status == 200);
  }
  CHECK(has_ended(hung));
  CHECK(eventually([&] { return single.ask("-l").status == 200; }));

  const Background client(single.query("hang"));
  hung = more_tools.await_hang();
  ::kill(single.process.pid(), SIGTERM);
  CHECK(single.process.wait().status == 0);
  CHECK(has_ended(hung));
}

TEST_CASE("opserve says why it cannot start") {
  const KnownSession known;
  const Served first(known.command("opserve", ""));
  const auto refusal = [&](const std::string& options) {
    const Outcome outcome = run(known.command("opserve", options));
    CHECK(outcome.status == 1);
    return outcome.out + outcome.err;
  };
  CHECK_THAT(refusal("--listen=" + first.origin.substr(7)), Contains("another port"));
  CHECK_THAT(refusal("--listen=8080"), Contains("HOST:PORT"));
  CHECK_THAT(refusal("--listen=127.0.0.1:65536"), Contains("HOST:PORT"));
  CHECK_THAT(refusal("--max-queries=0"), Contains("--max-queries"));
  CHECK_THAT(refusal("--history"), Contains("different sources"));
  CHECK_THAT(refusal("--session-dir=" + known.path() + "/none"), Contains("no profile is stored"));
}

TEST_CASE("opserve's page goes from a month to one spike on one host, with opreport's numbers") {
  NEEDS_PROGRAM("node");
  SKIP_UNLESS(find_program("chromium"), "chromium is not installed");
  const KnownSession known;
  const TempDir pages;
  add_month(known);
  const Served served("env TZ=IST-5:30 " + known.command("opserve", ""));
  const Outcome checks = run(fmt::format("OPSERVE={} node {} {} {}", quote(served.address),
                                         quote(source_path("report/html/test/served.js")),
                                         pages.path(), known.path()));
  INFO(checks.out << checks.err);
  CHECK(checks.status == 0);
}

}  // namespace
}  // namespace oprof::test
