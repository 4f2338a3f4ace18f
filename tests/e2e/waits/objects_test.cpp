#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "libop/query/read_options.h"
#include "tests/e2e/support/limited_cgroup.h"
#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

Profile with_causes(const Recorded& session, const std::vector<std::string>& words) {
  return open_profiles(parse_specification(words), {.directory = {session.path()}, .quiet = true})
      .load({.stacks = true, .objects = true, .causes = true});
}

TEST_CASE("a wait is grouped by the mutex, pipe or socket that it was for") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir work;
  const std::string program = build_workload(work, "objects.c", "-O2 -pthread");
  const std::string recording = GENERATE("--wall ", "-e OFF_CPU ");
  const Recorded session(recording + program, work.path());
  const nlohmann::json groups = session.json("event:OFF_CPU --group-by=object");
  INFO(session.report("event:OFF_CPU --group-by=object"));
  const std::vector<std::string_view> lines = split(trim(session.operf.out), '\n');
  REQUIRE(lines.size() == 8);
  for (const std::string_view line : lines) {
    INFO(line);
    // A commit may come before an epoll has found anything ready, so that one's time is not sure.
    const std::map<std::string, std::string> row = {
        {"object", std::string(line.substr(line.find(' ') + 1))}};
    CHECK(sum_of(groups, "samples", row) >= 1);
    if (!line.starts_with("epoll")) CHECK(sum_of(groups, "weight", row) >= 0.2 * kSecond);
  }
  CHECK(sum_of(groups, "weight", {{"object", "[clock_nanosleep]"}}) >= 0.2 * kSecond);
}

TEST_CASE("a wait for a mutex has the stack of the thread that unlocked it") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir work;
  const Recorded session("--wall " + build_workload(work, "objects.c", "-O2 -pthread"),
                         work.path());
  const Profile profile = with_causes(session, {"event:OFF_CPU"});
  std::vector<std::string> functions;
  for (const Count& count : profile.counts) {
    const Labels& labels = profile.labels[count.label];
    const Label* waker = find_label(labels, kWakerStackKey);
    if (label_value(labels, kObjectKey) != "big_lock" || waker == nullptr) continue;
    functions.clear();
    profile.walk(waker->stack, [&](LocationId frame) {
      functions.push_back(profile.symbols[profile.locations[frame].symbol].name);
    });
  }
  CHECK_THAT(join(functions, " < "), Catch::Contains("release_all < "));
}

std::map<std::string, double> seconds_by_cpu_holder(const Recorded& session,
                                                    const std::string& comm) {
  const Profile profile = with_causes(session, {"comm:" + comm});
  std::map<std::string, double> seconds;
  for (const Count& count : profile.counts) {
    const std::string_view holder = label_value(profile.labels[count.label], kCpuHolderKey);
    seconds[std::string(holder.substr(0, holder.find(':')))] +=
        static_cast<double>(count.weight) / kSecond;
  }
  return seconds;
}

TEST_CASE("time spent runnable is charged to those who had the CPU, as their own clocks say") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir work;
  const Recorded session("-e OFF_CPU " + build_workload(work, "objects.c", "-O2 -pthread") +
                         " crowd");
  const auto truth = truths_of(session.operf.out);
  std::map<std::string, double> seconds = seconds_by_cpu_holder(session, "victim");
  // Each wait goes to one of them by chance, and on a busy machine there are few.
  CHECK(seconds["greedy"] == Approx(truth.at("greedy")).epsilon(0.5));
  CHECK(seconds["modest"] > 0);
  CHECK(seconds["modest"] < seconds["greedy"]);
}

TEST_CASE("a wait for a cgroup's quota is not charged to those who ran meanwhile") {
  NEEDS_EVENT("OFF_CPU");
  const LimitedCgroup cgroup("cpu.cfs_quota_us", "cpu.max", "10000");
  SKIP_UNLESS(!cgroup.path.empty(), "it needs to make a CPU cgroup");
  const TempDir work;
  const std::string script =
      fmt::format("{0} chain 1 & ln -s {0} limited; echo $$ >{1}/cgroup.procs; ./limited chain 0.2",
                  build_workload(work, "stacks.c"), cgroup.path);
  const Recorded session("-e OFF_CPU taskset 1 sh -c " + quote(script + "; wait"), work.path());
  const double throttled = std::stod(output_of(
      "awk '/^throttled_time/ { print $2 / 1e9 } /^throttled_usec/ { print $2 / 1e6 }' cpu.stat",
      cgroup.path));
  REQUIRE(throttled > 0.2);
  CHECK(seconds_by_cpu_holder(session, "limited")["[cgroup quota]"] ==
        Approx(throttled).epsilon(0.5));
}

}  // namespace
}  // namespace oprof::test
