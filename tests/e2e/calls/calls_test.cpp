#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "libop/base/text.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using nlohmann::json;
using Counts = std::map<std::string, std::uint64_t>;

#define NEEDS_TIMED_CALLS()                                                        \
  do {                                                                             \
    NEEDS_EVENT("calls:libc:getenv");                                              \
    SKIP_UNLESS(kernel_is_at_least(6, 0), "it needs BPF, and Linux 6.0 with BTF"); \
  } while (false)

// Runs commands where the workload is ./app.
struct CallsWorkload {
  explicit CallsWorkload(const std::string& flags = "-O2 -g") {
    shell(fmt::format("g++ {} -pthread -o app {}", flags,
                      quote(source_path("tests/workloads/timed-calls.cpp"))));
  }
  std::string shell(const std::string& command) const { return output_of(command, home / "."); }
  [[nodiscard]] Recorded record(const std::string& arguments) const {
    return Recorded(arguments, home / ".");
  }

  TempDir home;
};

std::map<std::string, json> calls_by_symbol(const TestSession& session) {
  const json report = session.json("--calls");
  std::map<std::string, json> rows;
  for (const json& row : report["rows"]) rows[row["symbol"]] = row;
  return rows;
}

Counts counts_by(const json& rows, const char* key, const char* count) {
  Counts counts;
  for (const json& row : rows) counts[row[key]] += row[count].get<std::uint64_t>();
  return counts;
}

TEST_CASE("calls are counted and timed, however they end") {
  NEEDS_TIMED_CALLS();
  const CallsWorkload workload(GENERATE("-O2", "-O0 -no-pie"));
  const Recorded session = workload.record("-e 'calls:./app:job_*' ./app");
  std::map<std::string, json> rows = calls_by_symbol(session);

  std::istringstream own_clock(session.operf.out);
  std::string name;
  int measured = 0;
  for (std::uint64_t calls = 0, least = 0, most = 0; own_clock >> name >> calls >> least >> most;) {
    CAPTURE(name);
    ++measured;
    CHECK(rows[name]["calls"] == calls * (name == "job_recursive" ? 100 : 1));
    CHECK(rows[name]["weight"] >= least);
    CHECK(rows[name]["weight"] <= most);
  }
  CHECK(measured == 6);
  CHECK(rows["job_brief"]["calls"] == 100);
  CHECK(rows["job_throws"]["weight"] >= 3 * 2'000'000);
  CHECK(rows["job_throws"]["weight"] <= rows["job_thrown_through"]["weight"]);
  for (auto& [symbol, row] : rows) {
    CAPTURE(symbol);
    const bool never_returns = symbol == "job_throws" || symbol == "job_thrown_through" ||
                               symbol == "job_longjmps" || symbol == "job_exits";
    CHECK(row["unfinished"] == (never_returns ? row["calls"] : json(0)));
    CHECK(row["median"] <= row["p99"]);
    CHECK(row["p99"] <= row["longest"]);
    std::uint64_t in_bars = 0;
    for (const json& bar : row["histogram"]) in_bars += bar["calls"].get<std::uint64_t>();
    CHECK(row["calls"] == in_bars);
  }
  CHECK(rows["job_exits"]["calls"] == 1);
  CHECK(rows["job_inner"]["median"] >= 3'000'000 * 0.96);
  CHECK(rows["job_outer"]["weight"] == rows["job_outer"]["self_weight"].get<std::uint64_t>() +
                                           rows["job_inner"]["weight"].get<std::uint64_t>());
  CHECK(counts_by(rows["job_inner"]["callers"], "symbol", "calls") == Counts{{"job_outer", 6}});
  CHECK(counts_by(rows["job_recursive"]["callers"], "symbol", "calls")["job_recursive"] == 198);

  // Other reports have the self time, and so add up.
  const json functions = session.json("-l")["rows"];
  CHECK(functions.size() == rows.size());
  CHECK(rows["job_outer"]["self_weight"] == counts_by(functions, "symbol", "weight")["job_outer"]);
  CHECK_THAT(session.report("--calls"), Contains("from job_outer") && Contains("####"));
}

TEST_CASE("timed calls leave stacks whole, and give gprof true counts") {
  NEEDS_TIMED_CALLS();
  NEEDS_PROGRAM("gprof");
  const CallsWorkload workload;
  const Recorded session = workload.record("-g -e 'calls:./app:job_*,SYSCALL_TIME' ./app");
  for (const char* event : {"'event:calls:*'", "event:SYSCALL_TIME"}) {
    const Folded folded = session.folded(fmt::format("{} --focus=job_inner", event));
    REQUIRE(!folded.stacks.empty());
    for (const FoldedStack& stack : folded.stacks) {
      CHECK(
          (stack.passes_through("job_outer") && stack.passes_through("main") && !stack.truncated));
    }
  }
  workload.shell(session.command("opgprof", "'event:calls:*' ./app"));
  const std::string graph = workload.shell("gprof -b -q ./app gmon.out | tr -s ' '");
  CHECK_THAT(graph, Contains(" 6/6 job_inner ") && Contains(" 2+198 job_recursive "));
}

TEST_CASE("a library's calls are those that ltrace counts") {
  NEEDS_TIMED_CALLS();
  NEEDS_PROGRAM("ltrace");
  const CallsWorkload workload;
  std::istringstream table(
      workload.shell("ltrace -c ./app values 2>&1 | awk 'NF == 5 && $4 + 0 { print $5, $4 }'"));
  Counts traced;
  for (std::string name; table >> name;) table >> traced[name + "@plt"];
  REQUIRE(traced["getenv@plt"] == 10);

  const Recorded session =
      workload.record("-e 'calls:libc.so.6:getenv,calls:./app:[a-z]*@plt' ./app values");
  Counts ours = counts_by(session.json("--calls")["rows"], "symbol", "calls");
  CHECK(ours.extract("getenv").mapped() == traced["getenv@plt"]);
  CHECK(ours == traced);
  CHECK(calls_by_symbol(session)["write@plt"]["unfinished"] == 0);
}

TEST_CASE("Go's calls are timed while their stacks move") {
  NEEDS_TIMED_CALLS();
  NEEDS_PROGRAM("go");
  const TempDir home;
  output_of(fmt::format("GOTOOLCHAIN=local GOCACHE={} go build -o app {}",
                        quote(build_path("tests/go-cache")),
                        quote(source_path("tests/workloads/go-calls/main.go"))),
            home / ".");
  const Recorded session("-e calls:./app:main.descend:label=arg1+ret ./app", home / ".");
  json row = calls_by_symbol(session)["main.descend"];
  CHECK(row["calls"] == 4 * 200);
  CHECK(row["unfinished"] == 0);
  CHECK(row["weight"] >= 4 * 10'000'000);
  CHECK(row["weight"] <= std::stoull(session.operf.out));
  CHECK(session.json("--calls label:arg1=7 label:ret=7")["rows"][0]["calls"] == 4);
  CHECK(calls_by_symbol(
            Recorded("-e calls:./app:main.cold ./app", home / "."))["main.cold"]["calls"] == 4);
}

TEST_CASE("the pieces of a function that the compiler split are no calls") {
  NEEDS_TIMED_CALLS();
  NEEDS_PROGRAM("clang++");
  const TempDir home;
  write_file(home / "app.cpp", R"(
    volatile int sum;
    [[gnu::noinline]] void work(int n) { while (n-- > 0) sum = sum & 1 ? sum + 3 : sum + 1; }
    int main() { for (int i = 0; i < 10; ++i) work(5); })");
  output_of("clang++ -O2 -fbasic-block-sections=all -o app app.cpp", home / ".");
  REQUIRE_THAT(output_of("nm app", home / "."), Contains("_Z4worki.__part."));
  const Recorded session("-e 'calls:./app:*work*' -e uprobe:./app:work ./app", home / ".");
  CHECK(counts_by(session.json("--calls")["rows"], "symbol", "calls") == Counts{{"work(int)", 10}});
  CHECK(counts_by(session.json("-l 'event:uprobe:*'")["rows"], "symbol", "samples") ==
        Counts{{"work(int)", 10}});
}

TEST_CASE("probes keep values as labels, and filter by them") {
  NEEDS_TIMED_CALLS();
  const CallsWorkload workload;
  const Recorded session = workload.record(
      "-e 'calls:./app:lookup:label=arg2.str+ret:if=arg1>=2&&ret<0||arg1==0' "
      "-e 'uprobe:./app:sell:label=arg1:if=arg2==\"b*\"' "
      "-e 'usdt:./app:shop:sale:label=arg2.str+arg3+arg4:if=arg1==1' "
      "-e 'syscalls:sys_enter_write:label=count:if=fd>2' "
      "-e 'syscalls:sys_enter_open*:label=filename:if=filename==/etc/ld.so.c*' "
      "-e 'syscalls:sys_exit_writ*' ./app values");
  const auto by_label = [&](const std::string& event, const std::string& key) {
    const json report = session.json(fmt::format("-l --group-by=label:{} 'event:{}'", key, event));
    return counts_by(report["rows"], "group", "samples");
  };
  CHECK(by_label("calls:*", "arg2") == Counts{{"users", 1}, {"orders", 4}});
  CHECK(by_label("calls:*", "ret") == Counts{{"0", 1}, {"-1", 4}});
  CHECK(by_label("uprobe:*", "arg1") == Counts{{"0", 3}, {"1", 3}});
  CHECK(by_label("usdt:*", "arg2") == Counts{{"ann", 2}, {"bob", 3}});
  CHECK(by_label("usdt:*", "arg3") == Counts{{"-7", 5}});
  CHECK(by_label("usdt:*", "arg4") == Counts{{"42", 5}});
  CHECK(by_label("syscalls:sys_enter_write*", "count") == Counts{{"1", 6}, {"10", 4}});
  CHECK(by_label("syscalls:sys_enter_open*", "filename") == Counts{{"/etc/ld.so.cache", 1}});
  CHECK(counts_by(session.json("'event:syscalls:sys_exit*'")["rows"], "event", "samples") ==
        Counts{{"syscalls:sys_exit_write", 10}});
  CHECK(counts_by(session.json("--group-by=event 'event:*write*'")["rows"], "group", "samples") ==
        Counts{{"syscalls:sys_enter_write:if=fd>2", 10}, {"syscalls:sys_exit_write", 10}});
}

TEST_CASE("a probe's error quotes it as typed, and says what to do") {
  NEEDS_TIMED_CALLS();
  const CallsWorkload workload("-O0");
  const std::pair<std::string, const char*> cases[] = {
      {"calls:./app:job_inne", "did you mean job_inner"},
      {"calls:./none:*", "No such file"},
      {"calls:libc:*", "the most is 1000"},
      {"calls:libc:getenv:100", "every hit"},
      {"calls:libc:strlen", "picks an implementation"},
      {"calls:./app:lookup:label=arg0", "choose from arg1"},
      {"calls:./app:lookup:if=arg1", "Invalid test"},
      {"calls:./app:lookup:if=arg1==one", "whole number"},
      {"calls:./app:lookup:label=arg1.float", "unknown type"},
      {"uprobe:./app:lookup:label=ret", "only calls:"},
      {"usdt:./app:refund", "it has shop:sale"},
      {"Syscalls:sys_enter_write:label=size", "count"},
      {"syscalls:nothing_*", "no such tracepoint"},
      {"*:*", "the most is 800"},
      {"timer:label=arg1", "has no values"}};
  const TestSession session;
  for (const auto& [event, advice] : cases) {
    const Outcome outcome =
        run(session.command("operf", fmt::format("-e {} true", quote(event))), workload.home / ".");
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.err, Contains(event) && Contains(advice));
  }
}

TEST_CASE("the daemon times calls only while it is started") {
  NEEDS_TIMED_CALLS();
  const CallsWorkload workload("-O0");
  const TestDaemon daemon(
      fmt::format("-e calls:{0}:lookup -e calls:{0}:use_values --start", workload.home / "app"));
  workload.shell("./app values");
  daemon.control("--stop");
  workload.shell("./app values");
  daemon.control("--start");
  workload.shell("./app values");
  daemon.control("--dump");
  CHECK(counts_by(daemon.json("--calls")["rows"], "symbol", "calls") ==
        Counts{{"lookup", 20}, {"use_values", 2}});
}

}  // namespace
}  // namespace oprof::test
