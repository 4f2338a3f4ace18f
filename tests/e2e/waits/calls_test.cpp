#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

// By name: "CALLS ERRORS".
using CallCounts = std::map<std::string, std::string>;

CallCounts counted_by_strace(const std::string& command) {
  const Outcome outcome = run("strace -f -c -U name,calls,errors " + command);
  REQUIRE(outcome.status == 0);
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> sums;
  // A program of another architecture has a second table.
  for (const std::string_view line : split(outcome.err, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 2 || words[0] == "total" || !parse_unsigned(words[1])) continue;
    auto& sum = sums[std::string(words[0])];
    sum.first += parse_unsigned(words[1]).value_or(0);
    sum.second += words.size() > 2 ? parse_unsigned(words[2]).value_or(0) : 0;
  }
  CallCounts counts;
  for (const auto& [name, sum] : sums) {
    counts[name] = std::to_string(sum.first) + " " + std::to_string(sum.second);
  }
  return counts;
}

CallCounts counted_by_us(const Recorded& session) {
  CallCounts counts;
  const nlohmann::json report = session.json("--syscalls");
  for (const nlohmann::json& row : report.at("rows")) {
    // A commit may catch exit_group, which never returns, under way.
    if (row.at("samples") == 0) continue;
    counts[row.at("syscall")] = row.at("samples").dump() + " " + row.at("errors").dump();
  }
  return counts;
}

TEST_CASE("SYSCALL_TIME has strace's calls and errors, and says where they came from") {
  NEEDS_EVENT("SYSCALL_TIME");
  NEEDS_PROGRAM("strace");
  const TempDir directory;
  const std::string program = build_workload(directory, "calls.c");
  const CallCounts expected = counted_by_strace(program);
  REQUIRE(expected.at("write") == "1000 0");

  const Recorded with_stacks("-g -e SYSCALL_TIME " + program);
  CHECK(counted_by_us(with_stacks) == expected);
  CHECK_THAT(with_stacks.report("--syscalls"), Catch::Contains("write < copy_bytes < main"));
  CHECK(counted_by_us(Recorded("-e SYSCALL_TIME " + program)) == expected);
}

TEST_CASE("no call is lost or doubled when they come as fast as they can", "[serial]") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir directory;
  const std::string one = build_workload(directory, "calls.c") + " 200000";
  const Recorded session("-g -e SYSCALL_TIME sh -c " + quote(one + " & " + one + "; wait"));
  CHECK(counted_by_us(session).at("write") == "400000 0");
}

TEST_CASE("a 32-bit program's calls have their own names") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir directory;
  const std::string program = directory / "calls";
  SKIP_UNLESS(run("cc -DBARE -m32 -nostdlib -static -o " + program + " " +
                  source_path("tests/workloads/calls.c") + " && " + program)
                      .status == 0,
              "this machine does not run i386 programs");
  CHECK(counted_by_us(Recorded("-g -e SYSCALL_TIME " + program)) ==
        CallCounts{{"close", "30 30"}, {"execve", "1 0"}, {"getpid", "70 0"}});
}

TEST_CASE("LOCK_WAIT finds a contended lock, its caller and how long it was waited for") {
  NEEDS_EVENT("LOCK_WAIT");
  const TempDir directory;
  const std::string program = build_workload(directory, "waits.c");
  const bool stacks = GENERATE(false, true);
  const Recorded session((stacks ? "-g -e LOCK_WAIT " : "-e LOCK_WAIT ") + program + " lock");
  const auto truth = truths_of(session.operf.out);
  const nlohmann::json locks = session.json("--locks");
  const std::string text = session.report("--locks");
  INFO(text);

  const std::map<std::string, std::string> row = {{"lock", "mutex"}, {"caller", "n_tty_read"}};
  CHECK(sum_of(locks, "samples", row) == 1);
  CHECK(sum_of(locks, "weight", row) >= truth.at("at_least"));
  CHECK(sum_of(locks, "weight", row) <= truth.at("at_most"));
  CHECK(sum_of(locks, "longest", row) == sum_of(locks, "weight", row));
  if (stacks) CHECK_THAT(text, Catch::Contains("read_from < blocked_reader"));
}

}  // namespace
}  // namespace oprof::test
