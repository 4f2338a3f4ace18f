#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <cstdio>
#include <optional>

#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/signal_queue.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"
#include "report/serve/server.h"

namespace oprof::serve {
namespace {

struct Arguments {
  DirectoryChoice directory;
  std::string fleet;
  std::vector<std::string> passed_on;  // To opreport.
  std::string listen = "127.0.0.1:0";
  std::vector<std::string> more_hosts;
  Limits limits;
};

template <typename Number>
Number at_least(Number least, std::optional<Number> value, const char* option,
                const std::string& text, const char* example) {
  if (value && *value >= least) return *value;
  throw Error(fmt::format("{} does not take \"{}\"", option, text),
              fmt::format("give {}", example));
}

CommandLine describe(Arguments& to) {
  using Text = const std::string&;
  CommandLine line(
      {.name = "opserve",
       .summary =
           "Serves opreport's page and its JSON, live, over a session, the history or a fleet.\n"
           "It prints an address that holds the token, and runs until it is interrupted.",
       .examples = "opserve                        what operf recorded here\n"
                   "opserve --history              the always-on service's history\n"
                   "opserve --fleet=https://clickhouse.example:8443\n"
                   "curl -H \"Authorization: Bearer $TOKEN\" "
                   "'http://127.0.0.1:PORT/api/v1/report?q=-l'\n"});
  const auto pass_on = [&](const std::string& name, char letter, const char* value,
                           const char* help) {
    line.option(name, letter, value, help, [&to, name](Text text) {
      to.passed_on.push_back(fmt::format("--{}={}", name, text));
    });
  };
  line.heading("What to serve");
  line.option("session-dir", 0, "DIR", "a session directory", to.directory.session_dir);
  line.flag("history", 0, "the always-on service's directory", to.directory.history);
  line.option("fleet", 0, "URL", "the ClickHouse server that opship sends to", to.fleet);
  pass_on("credentials", 0, "FILE", "the fleet's user and password");
  pass_on("ca-file", 0, "FILE", "the certificates to verify the fleet's server with");
  pass_on("database", 0, "NAME", "the fleet's database");
  pass_on("image-path", 'p', "DIRS", "search these trees for binaries and debug files");
  pass_on("root", 'R', "DIR", "look for binaries under this prefix");
  line.flag("no-source", 0, "leave source code out of the page",
            [&] { to.passed_on.emplace_back("--no-source"); });

  line.heading("To whom");
  line.option("listen", 0, "HOST:PORT", "listen there (127.0.0.1:0, which is any free port)",
              to.listen);
  line.option("allow-host", 0, "NAMES", "more names by which a browser may ask for this server",
              [&](Text list) {
                for (std::string& name : split_list(list)) to.more_hosts.push_back(std::move(name));
              });

  line.heading("Limits");
  line.option("max-time", 0, "DURATION", "of one query (1m)", [&](Text text) {
    to.limits.time = std::min(at_least(kMillisecond, parse_duration(text), "--max-time", text,
                                       "a time, such as 30s or 5m"),
                              365 * kDay);
  });
  line.option("max-memory", 0, "SIZE", "of one query, and of its answer (2G)", [&](Text text) {
    to.limits.memory = at_least<std::uint64_t>(1 << 20, parse_size(text), "--max-memory", text,
                                               "1M or more, such as 512M or 4G");
  });
  line.option("max-queries", 0, "N", "at once; more are refused (4)", [&](Text text) {
    to.limits.queries = at_least<std::uint64_t>(1, parse_unsigned(trim(text), 10), "--max-queries",
                                                text, "a number from 1");
  });
  return line;
}

// As an option for opreport. It is chosen once, so that no query can come to read another.
std::string source_option(const Arguments& arguments) {
  const DirectoryChoice& choice = arguments.directory;
  if (int{!choice.session_dir.empty()} + int{choice.history} + int{!arguments.fleet.empty()} > 1) {
    throw Error("--session-dir, --history and --fleet are different sources", "serve one of them");
  }
  if (!arguments.fleet.empty()) return "--fleet=" + arguments.fleet;
  const SessionPaths session{choose_directory(choice, DirectoryUser::kReader).path};
  // If it is only forbidden, opreport says how to get access.
  if (::access(session.samples().c_str(), F_OK) != 0 && errno != EACCES) {
    throw Error("no profile is stored in " + session.directory,
                "record one with operf or opcontrol --start, or name another --session-dir");
  }
  note("Serving " + session.directory);
  return "--session-dir=" + session.directory;
}

int run(int argc, const char* const* argv) {
  Arguments arguments;
  const auto operands = describe(arguments).parse(argc, argv);
  if (!operands) return 0;
  if (!operands->empty()) {
    throw Error(fmt::format("opserve does not take \"{}\"", operands->front()),
                "type a specification into the page, and name a directory with --session-dir");
  }
  // An inherited SIG_IGN would lose each query's status.
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);

  Site site{listen_on(arguments.listen), arguments.more_hosts,
            arguments.fleet.empty() ? "" : "host"};
  arguments.passed_on.push_back(source_option(arguments));
  Queries queries(arguments.passed_on, arguments.limits);
  if (!queries.can_read_source()) return 1;
  if (!site.listener.on_loopback) {
    warn("other machines can connect, and neither the token nor the answers are encrypted");
  }

  const SignalQueue signals({SIGINT, SIGTERM});
  const Server server(std::move(site), queries);
  fmt::print("{}\n", server.address());
  if (std::fflush(stdout) != 0) throw os_error("cannot print the address");
  pollfd interrupted{.fd = signals.fd(), .events = POLLIN};
  TEMP_FAILURE_RETRY(::poll(&interrupted, 1, -1));
  return 0;
}

}  // namespace
}  // namespace oprof::serve

int main(int argc, char** argv) {
  return oprof::run_program("opserve", [&] { return oprof::serve::run(argc, argv); });
}
