#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "libop/base/time.h"
#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

// Waits for `waits stuck` to have blocked its thread.
std::string stuck_tid(const Background& workload) {
  REQUIRE(eventually([&] { return workload.out().ends_with('\n'); }));
  return std::to_string(static_cast<int>(truths_of(workload.out()).at("tid")));
}

TEST_CASE("each place's blocked time is true, has its waker, and the parts make the wall time") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const Recorded session("--wall " + build_workload(directory, "waits.c") + " known");
  const auto truth = truths_of(session.operf.out);
  const nlohmann::json wall = session.json("--wall");
  const std::string text = session.report("--wall");
  INFO(session.operf.out << text);

  for (const char* place : {"short_nap", "long_nap", "read_from", "wait_for_mutex"}) {
    CHECK(sum_of(wall, "weight", {{"state", "blocked"}, {"stack", place}}) ==
          Approx(truth.at(place)).epsilon(0.05));
  }
  std::string main_thread;
  for (const nlohmann::json& row : wall.at("rows")) {
    if (row.at("comm") == "reader") main_thread = row.at("pid").dump();
  }
  for (const char* place : {"read_from", "wait_for_mutex"}) {
    CHECK(sum_of(wall, "samples", {{"stack", place}, {"waker", "waits:" + main_thread}}) == 1);
  }
  CHECK(sum_of(wall, "samples", {{"stack", "long_nap"}, {"waker", "[timer]"}}) == 1);
  CHECK_THAT(text, Catch::Contains("woken by waits:" + main_thread));

  CHECK(sum_of(wall, "weight", {{"tid", main_thread}}) == Approx(truth.at("wall")).epsilon(0.05));
  // The timer also samples time that a hypervisor stole, which the thread's own clock leaves out.
  const double running = sum_of(wall, "weight", {{"tid", main_thread}, {"state", "running"}});
  const double on_cpu =
      truth.at("wall") - truth.at("runnable") - truth.at("short_nap") - truth.at("long_nap");
  CHECK(running >= 0.8 * truth.at("running"));
  CHECK(running <= 1.2 * on_cpu);
  CHECK(session.folded("event:OFF_CPU").through("long_nap") >= 0.95 * truth.at("long_nap"));
}

TEST_CASE("every time that the kernel counts as blocked is there, also if it ran no hook") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const Recorded session("--wall " + build_workload(directory, "waits.c") + " counted");
  const double sleeps = truths_of(session.operf.out).at("sleeps");
  const double recorded = sum_of(session.json("--wall"), "samples",
                                 {{"state", "blocked"}, {"stack", "clock_nanosleep"}});
  // The kernel's count leaves out the first.
  CHECK(recorded >= sleeps);
  CHECK(recorded <= sleeps + 1);
}

TEST_CASE("waiting for a CPU is apart from being blocked, and equals the scheduler's own count") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const Recorded session("--wall " + build_workload(directory, "waits.c") + " crowded");
  const nlohmann::json wall = session.json("--wall");
  for (const auto& [name, delay] : truths_of(session.operf.out)) {
    CAPTURE(name);
    CHECK(sum_of(wall, "weight", {{"comm", name}, {"state", "runnable"}, {"stack", "spin"}}) >
          sum_of(wall, "weight", {{"comm", name}, {"state", "blocked"}, {"stack", "spin"}}));
    // It may wait once more after it has printed.
    CHECK(sum_of(wall, "weight", {{"comm", name}, {"state", "runnable"}}) >= 0.95 * delay);
    CHECK(sum_of(wall, "weight", {{"comm", name}, {"state", "runnable"}, {"stack", "spin"}}) <=
          1.05 * delay);
  }
}

TEST_CASE("waits that are too many for a stack each are shared out truly") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir directory;
  const Recorded session("-g -e SYSCALL_TIME " + build_workload(directory, "waits.c") + " brief");
  const auto truth = truths_of(session.operf.out);
  const Folded stacks = session.folded();
  const double total = truth.at("brief_nap") + truth.at("less_brief_nap");

  CHECK(sum_of(session.json("--syscalls"), "samples", {{"syscall", "clock_nanosleep"}}) == 3000);
  // Some 600 examples put one sigma near 2% of the total.
  for (const char* place : {"brief_nap", "less_brief_nap"}) {
    CHECK(stacks.through(place) == Approx(truth.at(place)).margin(0.15 * total));
  }
}

TEST_CASE("the waits of the recorder's helper are left out, and those of its command are not") {
  NEEDS_EVENT("OFF_CPU");
  const Recorded session("--system-wide --wall sh -c 'echo $PPID $$; exec sleep 1'");
  const std::vector<std::string_view> pids = split_words(session.operf.out);
  REQUIRE(pids.size() == 2);
  CHECK_FALSE(session.folded(fmt::format("event:OFF_CPU tgid:{}", pids[1])).stacks.empty());
  const std::string helper = fmt::format("oprof/{}", pids[0]);
  CHECK(std::ranges::count(session.folded("event:OFF_CPU").stacks, helper, &FoldedStack::comm) ==
        0);
}

TEST_CASE("a thread that is still blocked counts up to the dump, in the ticks that it covered",
          "[serial]") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const std::string program = build_workload(directory, "waits.c");
  const TestDaemon daemon("--event=OFF_CPU --callgraph=64 --start");
  const WallTime before_start = wall_now();
  const Background workload("exec " + program + " stuck");
  const std::string tid = stuck_tid(workload);
  const WallTime blocked = wall_now();
  let_time_pass(kSecond);
  const WallTime before_dump = wall_now();
  daemon.control("--dump");

  const nlohmann::json wall = daemon.json("--wall tid:" + tid);
  const double time = sum_of(wall, "weight", {{"state", "blocked"}, {"stack", "read_from"}});
  CHECK(time >= 0.95 * (before_dump - blocked));
  CHECK(time <= wall_now() - before_start);

  const WallTime since = round_down(blocked, kSecond / 10) + 300 * kMillisecond;
  const std::string half_a_second = fmt::format("--wall tid:{} since:{} until:{}", tid,
                                                epoch_time(since), epoch_time(since + kSecond / 2));
  CHECK(sum_of(daemon.json(half_a_second), "weight", {}) == Approx(kSecond / 2).epsilon(0.05));
  CHECK(sum_of(daemon.json("--wall"), "weight", {{"pid", std::to_string(daemon.pid())}}) == 0);
}

TEST_CASE("a thread that is still blocked has its stack, though another keeps changing mappings",
          "[serial]") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const std::string program = build_workload(directory, "waits.c");
  const TestDaemon daemon("--event=OFF_CPU --callgraph=64 --start --image=" + program);
  const Background workload("exec " + program + " mapping");
  const std::string thread = "tid:" + stuck_tid(workload);
  daemon.control("--dump");  // The first is slow, and would outweigh the others.
  const WallTime since = round_down(wall_now(), kSecond / 10) + kSecond / 10;
  for (int dump = 0; dump < 40; ++dump) {
    let_time_pass(30 * kMillisecond);
    daemon.control("--dump");
  }
  const Folded stacks = daemon.folded(thread + " since:" + epoch_time(since));
  CHECK(stacks.through("read_from") > 0.75 * stacks.total());
}

TEST_CASE("a thread blocked since before the start is parked, in a row of its own") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const Background workload("exec " + build_workload(directory, "waits.c") + " stuck");
  const std::string tid = stuck_tid(workload);
  const Recorded session(fmt::format("--wall --pid {} sleep 0.6", workload.pid()));
  const nlohmann::json wall = session.json("--wall");

  const double main_thread = sum_of(wall, "weight", {{"tid", std::to_string(workload.pid())}});
  CHECK(main_thread >= 0.55 * kSecond);
  CHECK(sum_of(wall, "weight", {{"state", "parked"}}) == Approx(main_thread).epsilon(0.05));
  CHECK(sum_of(wall, "weight", {{"tid", tid}}) == 0);
  CHECK(sum_of(wall, "weight", {{"comm", "sleep"}}) == 0);
  const std::string text = session.report("--wall");
  CHECK_THAT(text, Catch::Contains("1 thread parked the whole time"));
  CHECK_THAT(text, Catch::Contains("read_from < blocked_reader"));
}

TEST_CASE("in a pid namespace, threads and wakers have the ids that it gives them") {
  NEEDS_EVENT("OFF_CPU");
  const std::string inside = "unshare --pid --fork --mount-proc ";
  SKIP_UNLESS(run(inside + "true").status == 0, "it needs pid namespaces");
  const TestSession session;
  const auto ids = truths_of(output_of(
      inside +
      session.command("operf", "-e OFF_CPU sh -c 'sleep 1 & echo sh $$; echo sleep $!; wait'")));
  const auto id = [&](const char* name) { return std::to_string(static_cast<int>(ids.at(name))); };
  CHECK(sum_of(session.json("--wall"), "samples",
               {{"pid", id("sh")}, {"waker", "sleep:" + id("sleep")}}) >= 1);
}

TEST_CASE("without privilege, the refusal names what is missing") {
  NEEDS_EVENT("OFF_CPU");
  SKIP_UNLESS(nobody_can_profile(), "the user nobody cannot run our programs");
  const TempDir directory;
  output_of("chmod 777 " + directory.path());
  const Outcome outcome = run(as_nobody("operf --wall touch ran"), directory.path());
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, Catch::Contains("OFF_CPU") && Catch::Contains("CAP_BPF"));
  CHECK_FALSE(path_exists(directory / "ran"));
}

}  // namespace
}  // namespace oprof::test
