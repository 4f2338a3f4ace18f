#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

constexpr const char* kMixedStack =
    "_start;*;main;call_generated;outer_\\[j];middle_\\[j];leaf_\\[j]";

// A run of workloads/jit.c, whose map is removed before any report is made.
struct JitRun {
  explicit JitRun(const std::string& steps, const std::string& launcher = "")
      : session(fmt::format("-g {} {} {}", launcher, build_workload(directory, "jit.c"), steps),
                directory.path()) {
    remove_tree(std::string(trim(session.operf.out)));
  }

  TempDir directory;
  Recorded session;
};

void expect_generated(const Folded& profile, const std::string& name, double seconds) {
  expect_stacks(profile, name + "_[j]", "*" + name + "_\\[j]", at_least_for(seconds));
}

std::uint64_t samples_matching(const Folded& profile, const std::string& glob) {
  std::uint64_t samples = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (glob_matches(glob, user_stack(stack))) samples += stack.number;
  }
  return samples;
}

TEST_CASE("generated code has its name and its callers") {
  NEEDS_ROOT();
  const std::string step = GENERATE("map", "dump");
  const Folded profile = JitRun(step + "=generated run=0.2").session.folded();
  CHECK(samples_matching(profile, "_start;*;main;call_generated;generated_\\[j]") >=
        at_least_for(0.2));
}

TEST_CASE("generated code in a shared memfd has its name and its callers") {
  NEEDS_ROOT();
  const Folded profile = JitRun("memfd= map=generated run=0.2").session.folded();
  CHECK(samples_matching(profile, "_start;*;main;call_generated;generated_\\[j]") >=
        at_least_for(0.2));
}

TEST_CASE("precompiled code outside ELF has its callers, and its map's name or else its file's") {
  NEEDS_ROOT();
  const auto [steps, leaf] = GENERATE(table<std::string, std::string>({
      {"file=Library.dll map=precompiled run=0.2", "precompiled_\\[j]"},
      {"file=Library.dll run=0.2", "*Library.dll*"},
  }));
  CHECK(samples_matching(JitRun(steps).session.folded(), "_start;*;main;call_generated;" + leaf) >=
        at_least_for(0.2));
}

TEST_CASE("generated code keeps its caller while it makes or leaves its frame") {
  NEEDS_ROOT();
  // Its code can be read only while it lives.
  const Folded profile = JitRun("map=brief calls=0.4 shell='sleep 1'").session.folded();
  expect_stacks(profile, "brief_[j]", "_start;*;main;call_generated;brief_\\[j]", 20);
}

TEST_CASE("generated code that keeps only some frame pointers has all its callers") {
  NEEDS_ROOT();
  expect_stacks(JitRun("mixed= run=0.2 shell='sleep 1'").session.folded(), "leaf_[j]", kMixedStack,
                at_least_for(0.2));
}

TEST_CASE("beside .NET's compiler, no frame pointer is taken on trust") {
  NEEDS_ROOT();
  const TempDir directory;
  output_of("cc -shared -x c /dev/null -o libclrjit.so", directory.path());
  const Recorded session("-g env LD_PRELOAD=./libclrjit.so " + build_workload(directory, "jit.c") +
                             " unset= run=0.2 shell='sleep 1'",
                         directory.path());
  remove_tree(std::string(trim(session.operf.out)));
  expect_stacks(session.folded(), "leaf_[j]", kMixedStack, at_least_for(0.2));
}

TEST_CASE("code that takes another's place does not take its samples") {
  NEEDS_ROOT();
  const std::string step = GENERATE("map", "dump");
  const Folded profile = JitRun(step + "=old run=0.5 " + step + "=new run=0.2").session.folded();
  expect_generated(profile, "old", 0.5);
  expect_generated(profile, "new", 0.2);
  CHECK(profile.through("new_[j]") < profile.through("old_[j]"));
}

TEST_CASE("a jitdump is dated by its own process's clock") {
  NEEDS_ROOT();
  const std::string shifted = fmt::format("unshare -Tf --monotonic={}", GENERATE(-10, 100'000));
  INFO(shifted);
  SKIP_UNLESS(run(shifted + " true").status == 0, "it needs a time namespace");
  const Folded profile = JitRun("dump=old run=0.3 dump=new run=0.3", shifted).session.folded();
  expect_generated(profile, "old", 0.3);
  expect_generated(profile, "new", 0.3);
}

TEST_CASE("a map that is written at exit names what ran before") {
  NEEDS_ROOT();
  expect_generated(JitRun("run=0.3 map=late").session.folded(), "late", 0.3);
}

TEST_CASE("generated code has its name though its process was gone before we heard of it") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string script = "kill -STOP $PPID; " + build_workload(directory, "jit.c") +
                             " map=brief run=0.1; kill -CONT $PPID";
  const Recorded session("-g sh -c " + quote(script));
  remove_tree(std::string(trim(session.operf.out)));
  expect_generated(session.folded(), "brief", 0.1);
}

TEST_CASE("a late map names code that has since got a neighbour") {
  NEEDS_ROOT();
  const Folded profile = JitRun("run=0.5 append= shell='sleep 0.6' map=late").session.folded();
  expect_generated(profile, "late", 0.5);
}

TEST_CASE("a late map does not name the code that was there before") {
  NEEDS_ROOT();
  const std::string step = GENERATE("map", "jvm");
  const Folded profile =
      JitRun("run=1 replace= shell='sleep 1' run=0.3 " + step + "=late").session.folded();
  expect_generated(profile, "late", 0.3);
  CHECK(profile.through("late_[j]") < profile.through("call_generated") / 3);
}

TEST_CASE("each of a JVM's maps names only the code that it saw") {
  NEEDS_ROOT();
  const Folded profile =
      JitRun("run=0.3 jvm=old shell='sleep 1' replace= shell='sleep 1' run=0.7 jvm=new")
          .session.folded();
  expect_generated(profile, "old", 0.3);
  expect_generated(profile, "new", 0.7);
  CHECK(profile.through("old_[j]") < profile.through("new_[j]"));
}

TEST_CASE("what is not a map of this process names nothing, and costs nothing else") {
  NEEDS_ROOT();
  const std::string step = GENERATE(
      "half=wrong", "shell='mkfifo $MAP'",
      "shell='echo $CODE 20 wrong >elsewhere; ln -s $PWD/elsewhere $MAP'",
      "shell='echo $CODE 20 wrong >$MAP.new; touch -d yesterday $MAP.new; mv $MAP.new $MAP'",
      "shell='echo $CODE 20 wrong >$MAP.new; chown 65534 $MAP.new; mv $MAP.new $MAP'",
      "shell='head -c 100000 /bin/sh >$MAP; truncate -s 100G $MAP'");
  INFO(step);
  const Folded profile = JitRun(step + " run=0.1").session.folded();
  CHECK(profile.through("wrong_[j]") == 0);
  CHECK(samples_matching(profile, "_start;*;main;call_generated;\\[*") >= at_least_for(0.1));
}

TEST_CASE("a map in a container is found under the container's own pid") {
  NEEDS_ROOT();
  const TempDir directory;
  build_workload(directory, "jit.c");
  const std::string container = "unshare -mpf sh -ec 'mount -t tmpfs none /tmp; exec \"$@\"' - ";
  SKIP_UNLESS(run(container + "true").status == 0, "no container can be made here");
  const Recorded session("-g " + container + "./jit map=contained run=0.2", directory.path());
  CHECK(session.operf.out == "/tmp/perf-1.map\n");
  expect_generated(session.folded(), "contained", 0.2);
}

TEST_CASE("node's functions are named") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("node");
  const TempDir directory;
  directory.write("hot.js", R"(
      function hotLoop(x) { for (let i = 0; i < 1e6; i++) x = (x * 3 + i) % 1009; return x; }
      function driver() { let x = 1; while (process.cpuUsage().user < 600e3) x = hotLoop(x); }
      driver();
      console.log(`/tmp/perf-${process.pid}.map`);)");
  const Recorded session("-g node --perf-basic-prof --no-turbo-inlining hot.js", directory.path());
  remove_tree(std::string(trim(session.operf.out)));
  CHECK(samples_matching(session.folded(), "_start;*;*hotLoop*_\\[j]") >= at_least_for(0.2));
}

TEST_CASE("a JVM's methods are named") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("javac");
  const TempDir directory;
  directory.write("Hot.java", R"(public class Hot {
      static long hotLoop(long x) { for (int i = 0; i < 100000; i++) x = (x * 3 + i) % 1009; return x; }
      public static void main(String[] arguments) {
        long x = 1;
        for (int i = 0; i < 1500; i++) x = hotLoop(x);
        System.out.println(x < 0 ? "" : "/tmp/perf-" + ProcessHandle.current().pid() + ".map");
      }})");
  output_of("javac -J-XX:TieredStopAtLevel=1 Hot.java", directory.path());
  const Recorded session(
      "-g java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer Hot",
      directory.path());
  remove_tree(std::string(trim(session.operf.out)));
  CHECK(samples_matching(session.folded(), "[!T]*;*Hot.hotLoop*_\\[j]") >= 50);
}

bool compiles_bpf(const std::string& spinner) {
  return run(spinner + " 0 probe").status == 0 &&
         try_read_file("/proc/sys/net/core/bpf_jit_enable").value_or("0\n") != "0\n";
}

std::uint64_t samples_in_bpf(const Folded& profile, const std::string& name) {
  std::uint64_t samples = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (glob_matches("bpf_prog_*_" + name + "_\\[k]", stack.frames.back())) samples += stack.number;
  }
  return samples;
}

bool is_bpf_loaded(const std::string& name) {
  return run("grep -q 'bpf_prog_.*_" + name + "\\b' /proc/kallsyms").status == 0;
}

TEST_CASE("BPF programs that come and go after the start are named") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "bpf-spin.c");
  SKIP_UNLESS(compiles_bpf(program), "BPF programs cannot be compiled here");
  const Folded profile = Recorded(program + " 0.2 first second").folded();
  CHECK(samples_in_bpf(profile, "first") >= at_least_for(0.2));
  CHECK(samples_in_bpf(profile, "second") >= at_least_for(0.2));
}

TEST_CASE("a BPF program that takes another's place while sampling is stopped has its own name") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "bpf-spin.c");
  SKIP_UNLESS(compiles_bpf(program), "BPF programs cannot be compiled here");
  const TestDaemon daemon("--event=TIMER --start");
  const auto samples_in = [&](const std::string& name) {
    daemon.control("--dump");
    return samples_in_bpf(daemon.folded(), name);
  };
  {
    const Background earlier("exec " + program + " 600 before_stop");
    REQUIRE(eventually([&] { return is_bpf_loaded("before_stop"); }));
    REQUIRE(eventually([&] { return samples_in("before_stop") >= 50; }));
    daemon.control("--stop");
  }
  const std::uint64_t before = samples_in("before_stop");
  REQUIRE(eventually([&] { return !is_bpf_loaded("before_stop"); }));
  const Background later("exec " + program + " 600 after_stop");
  REQUIRE(eventually([&] { return is_bpf_loaded("after_stop"); }));
  daemon.control("--start");
  CHECK(eventually([&] { return samples_in("after_stop") >= 50; }));
  CHECK(samples_in("before_stop") == before);
}

}  // namespace
}  // namespace oprof::test
