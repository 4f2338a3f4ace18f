#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// Each shape runs in a process of that name.
Folded record_shapes(const TempDir& directory, const std::string& program,
                     const std::string& shapes, double seconds) {
  const std::string script = fmt::format("for s in {}; do ln -sf {} $s; ./$s $s {}; done", shapes,
                                         quote(program), seconds);
  return Recorded("-g sh -c " + quote(script), directory.path()).folded();
}

Folded only(Folded profile, const std::string& comm) {
  std::erase_if(profile.stacks, [&](const FoldedStack& stack) { return stack.comm != comm; });
  return profile;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("every shape of stacks.c comes out exactly") {
  NEEDS_ROOT();
  const TempDir directory;
  const Folded all = record_shapes(directory, build_workload(directory, "stacks.c"),
                                   "chain callback signal vdso syscall deep huge", 0.15);
  const std::uint64_t least = at_least_for(0.15);
  expect_stacks(only(all, "chain"), "spin", "_start;*;main;outer;middle;inner;spin", least);
  expect_stacks(only(all, "callback"), "spin", "_start;*;main;sorter;*;compare;spin", least);
  expect_stacks(only(all, "signal"), "spin", "_start;*;main;raiser;*;*;on_signal;spin", least);
  expect_stacks(only(all, "vdso"), "clock_reader", "_start;*;main;clock_reader*", least);
  expect_stacks(only(all, "syscall"), "zero_reader", "_start;*;main;zero_reader*", least);
  expect_stacks(only(all, "deep"), "spin", "_start;*;main;" + repeated("descend;", 100) + "spin",
                least);
  expect_stacks(
      only(all, "huge"), "spin",
      (has_sample_hook() ? "_start;*;main;" : "TRUNCATED;") + repeated("descend;", 100) + "*spin",
      least);

  const auto has_stack = [&](const std::string& comm, const std::string& glob) {
    return std::ranges::any_of(only(all, comm).stacks, [&](const FoldedStack& stack) {
      return glob_matches(glob, join(stack.frames, ";"));
    });
  };
  CHECK(has_stack("vdso", "*;clock_reader;*clock_gettime;*"));
  CHECK(has_stack("syscall", "*;zero_reader;*read;*;vfs_read_\\[k];*"));
}

void check_awkward_shapes(const std::string& flags) {
  NEEDS_ROOT();
  SKIP_UNLESS(can_build(flags), "cannot build and run with " + flags);
  const TempDir directory;
  const Folded all =
      record_shapes(directory, build_workload(directory, "awkward-stacks.c", flags),
                    "alloca realigned large noreturn thread fiber altstack tiny", 0.1);
  const std::uint64_t least = at_least_for(0.1);
  expect_stacks(only(all, "alloca"), "spin", "_start;*;main;with_alloca;spin", least);
  expect_stacks(only(all, "realigned"), "spin", "_start;*;main;realigned;spin", least);
  expect_stacks(only(all, "large"), "spin", "_start;*;main;large_frame;spin", least);
  expect_stacks(only(all, "noreturn"), "spin", "_start;*;main;doomed;never_returns;spin", least);
  expect_stacks(only(all, "thread"), "spin", "[!T]*;thread_main;spin", least);
  expect_stacks(only(all, "fiber"), "spin", "[!T]*;fiber_main;spin", least);
  // Only BPF can copy the interrupted code's own stack, and only in a 64-bit program.
  const bool copied = has_sample_hook() && !flags.ends_with("-m32");
  // In some virtual machines the timer fires late in a 32-bit handler, for perf too.
  expect_stacks(
      only(all, "altstack"), "spin",
      copied ? "_start;*;main;run_on_other_stack;*;on_signal;spin" : "TRUNCATED;*;on_signal;spin",
      copied ? least : least / 4);
  expect_stacks(only(all, "tiny"), "nothing", "_start;*;main;tiny_caller;tiny;nothing", 0);
  expect_stacks(only(all, "tiny"), "tiny", "_start;*;main;tiny_caller;tiny*", least / 4);
}

TEST_CASE("awkward stacks come out exactly") { check_awkward_shapes("-O2"); }

TEST_CASE("awkward stacks of a 32-bit program come out exactly") {
  check_awkward_shapes("-O2 -m32");
}

TEST_CASE("a 32-bit program's stacks pass through signals and the vdso") {
  NEEDS_ROOT();
  SKIP_UNLESS(can_build("-m32"), "cannot build and run 32-bit programs");
  const TempDir directory;
  const Folded all = record_shapes(directory, build_workload(directory, "stacks.c", "-O2 -m32"),
                                   "signal syscall", 0.4);
  expect_stacks(only(all, "signal"), "spin", "_start;*;main;raiser;*;on_signal;spin", 100);
  expect_stacks(only(all, "syscall"), "zero_reader", "_start;*;main;zero_reader*", 100);
  CHECK(all.through("__kernel_vsyscall") >= 100);
}

TEST_CASE("processes that live 5 ms get whole stacks", "[serial]") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "stacks.c");
  const Recorded session(
      "-g sh -c " + quote("sleep 0.1; for i in $(seq 60); do " + program + " chain 0.005; done"));
  expect_stacks(session.folded(), "spin", "_start;*;main;outer;middle;inner;spin", 50);
}

TEST_CASE("a thread that never leaves the kernel has whole stacks") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "ring-worker.c");
  SKIP_UNLESS(kernel_is_at_least(5, 12) && run(program).status != 77,
              "io_uring is not allowed here");
  std::uint64_t whole = 0;
  for (const FoldedStack& stack : Recorded("-g " + program).folded().stacks) {
    if (stack.comm.starts_with("iou-wrk") && user_stack(stack).empty()) whole += stack.number;
  }
  CHECK(whole >= at_least_for(0.1));
}

TEST_CASE("a stack that another's return probe cuts says so") {
  NEEDS_EVENT("uprobe:libc:getenv");
  const TempDir directory;
  const Recorded session("-g " + build_workload(directory, "return-probe.c", "-no-pie") +
                         " $(cat /sys/bus/event_source/devices/uprobe/type)");
  expect_stacks(session.folded(), "spin", "TRUNCATED;?uprobes?;probed;spin*", at_least_for(0.2));
  CHECK_THAT(session.report("--quality"), Catch::Contains("replaced a return address"));
}

TEST_CASE("a stack deeper than the limit is cut at its root and marked") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded session("--stack-depth=3 " + build_workload(directory, "stacks.c") + " chain 0.1");
  std::uint64_t cut = 0;
  for (const FoldedStack& stack : session.folded().stacks) {
    CHECK(stack.frames.size() <= 3);
    if (user_stack(stack) == "TRUNCATED;middle;inner;spin") cut += stack.number;
  }
  CHECK(cut >= at_least_for(0.1));
}

TEST_CASE("a goroutine's stack is whole, with or without DWARF") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  const TempDir directory;
  directory.write("hot.go", R"(package main
var sink uint64
//go:noinline
func spin() { for i := 0; i < 100000; i++ { sink = sink*3 + 1 } }
//go:noinline
func outer() { for i := 0; i < 3000; i++ { spin() } }
func main() { outer() }
)");
  const std::string flags = GENERATE("", "-ldflags=-w");
  output_of("GOFLAGS=-buildvcs=false GOTOOLCHAIN=local GOCACHE=" +
                quote(build_path("tests/go-cache")) + " go build " + flags + " hot.go",
            directory.path());
  // Preemption signals run on a stack of their own.
  const Recorded session("-g env GODEBUG=asyncpreemptoff=1 ./hot", directory.path());
  expect_stacks(session.folded(), "main.spin",
                "runtime.goexit*;runtime.main;main.main;main.outer;main.spin*", 20);
}

}  // namespace
}  // namespace oprof::test
