// The kernel gives no user stack with a sample that it takes while it frees a program's memory.
#include <fmt/format.h>

#include "daemon/tasks/cgroup_moves.h"
#include "daemon/tasks/procfs.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

const std::string kFreeing = "exit_mmap_[k]";
constexpr std::uint64_t kLeastWhileFreeing = 15;

// It does not ask the code under test, so that a refusal by a kernel that has it all fails.
bool can_save_exit_stacks() {
  return kernel_is_at_least(6, 16) && CgroupMoves::watch() && in_initial_pid_namespace() &&
         path_exists("/sys/kernel/btf/vmlinux");
}

#define NEEDS_EXIT_STACKS() \
  NEEDS_ROOT();             \
  SKIP_UNLESS(can_save_exit_stacks(), "it needs Linux 6.16 with BTF, and no pid namespace")

std::string exits_command(const TempDir& directory, const std::string& shape,
                          const std::string& flags = "-O2") {
  return fmt::format("{} {} 20", build_workload(directory, "exits.c", flags), shape);
}

// The samples from the freeing of the children's memory. Their parent calls exit.
Folded while_freeing(Folded profile) {
  std::erase_if(profile.stacks, [](const FoldedStack& stack) {
    return stack.comm != "exits" || !stack.passes_through(kFreeing) || stack.passes_through("exit");
  });
  return profile;
}

Folded record_exits(const std::string& shape, const std::string& flags = "-O2") {
  const TempDir directory;
  return Recorded("-g " + exits_command(directory, shape, flags)).folded();
}

void expect_exits(const Folded& profile, const std::string& glob) {
  expect_stacks(while_freeing(profile), kFreeing, glob, kLeastWhileFreeing);
}

TEST_CASE("freeing a program's memory has the stack from which the program ended") {
  NEEDS_EXIT_STACKS();
  const auto [shape, glob] = GENERATE(table<std::string, std::string>({
      {"plain", "_start;*;main;leave;_[eE]xit"},
      {"killed", "_start;*;main;die;*kill"},
      {"thread", "[!T]*;last_thread;leave;_[eE]xit"},
  }));
  expect_exits(record_exits(shape), glob);
}

TEST_CASE("exits have their stacks when thousands come in a second", "[serial]") {
  NEEDS_EXIT_STACKS();
  const TempDir directory;
  const std::string storm = build_workload(directory, "exits.c", "-O2") + " brief 6000";
  const TestDaemon daemon("--event=TIMER --callgraph=64 --start");
  output_of(fmt::format("{0} & {0}; wait", storm));
  expect_exits(daemon.folded(), "_start;*;main;leave;_[eE]xit");
}

TEST_CASE("freeing a 32-bit program's memory has the stack from which it ended") {
  NEEDS_EXIT_STACKS();
  SKIP_UNLESS(can_build("-m32"), "cannot build and run 32-bit programs");
  expect_exits(record_exits("plain", "-O2 -m32"), "_start;*;main;leave;_[eE]xit*");
}

TEST_CASE("an exit from deeper than what is saved keeps its inner frames, and is marked") {
  NEEDS_EXIT_STACKS();
  expect_exits(record_exits("deep"), "TRUNCATED;descend;*;leave;_[eE]xit");
}

TEST_CASE("an exec from a thread is not given the stack from which the main thread ended") {
  NEEDS_EXIT_STACKS();
  std::uint64_t in_exec = 0;
  const Folded profile = record_exits("exec");
  for (const FoldedStack& stack : profile.stacks) {
    if (!stack.passes_through(kFreeing) || stack.passes_through("do_exit_[k]")) continue;
    in_exec += stack.number;
    // Some kernels free the old memory before they announce the exec, and its code still has names.
    CHECK_THAT(user_stack(stack), Catch::Matches("TRUNCATED(;execve)?"));
  }
  CHECK(in_exec >= kLeastWhileFreeing);
}

TEST_CASE("the daemon has the stacks of exits once stacks are turned on, and after a stop",
          "[serial]") {
  NEEDS_EXIT_STACKS();
  const TempDir directory;
  const TestDaemon daemon("--event=TIMER --callgraph=0 --start");
  daemon.control("--callgraph=64");
  if (GENERATE(false, true)) {
    daemon.control("--stop");
    daemon.control("--start");
  }
  output_of(exits_command(directory, "plain"));
  expect_exits(daemon.folded(), "_start;*;main;leave;_[eE]xit");
}

}  // namespace
}  // namespace oprof::test
