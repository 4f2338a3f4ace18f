// A stack is whole if it reached its real root, and only then.
#include <algorithm>

#include "libop/base/text.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// The program's own functions in its backtrace, as a glob. The C library's names differ by source.
std::string glob_of_backtrace(const std::string& lines) {
  std::string glob = "[!T]";
  bool skipped = true;
  for (const std::string_view name : split_words(lines)) {
    const bool own = !name.starts_with('_') && name != "raise" && name != "gsignal";
    if (own) glob.append(skipped || name == "on_signal" ? "*;" : ";").append(name);
    skipped = !own;
  }
  return glob + "*";
}

TEST_CASE("a stack that goes on beyond the kernel's copy equals the program's backtrace",
          "[serial]") {
  NEEDS_SAMPLE_HOOK();
  const TempDir directory;
  const std::string program = build_workload(directory, "far-stacks.c", "-O2 -rdynamic");
  for (const char* shape : {"deep", "thread", "sparse", "handler", "fiber"}) {
    INFO(shape);
    const Recorded session(join({"-g", program, shape, "0.3"}, " "));
    const std::string glob = glob_of_backtrace(session.operf.out);
    REQUIRE(glob.ends_with(";spin*"));
    // A recorder that falls behind cuts deep stacks short, rather than lose samples.
    std::uint64_t whole = 0;
    for (const FoldedStack& stack : session.folded().stacks) {
      if (stack.truncated || !stack.passes_through("spin")) continue;
      whole += stack.number;
      if (!glob_matches(glob, user_stack(stack))) FAIL_CHECK(user_stack(stack));
    }
    CHECK(whole >= 20);
  }
}

TEST_CASE("deep stacks wait whole while a large binary is read") {
  NEEDS_SAMPLE_HOOK();
  const TempDir directory;
  const std::string program = build_workload(directory, "far-stacks.c", "-O2 -rdynamic");
  output_of("truncate --size=+400M " + program);
  const Recorded session("-g " + program + " deep 0.5");
  const std::string glob = glob_of_backtrace(session.operf.out);
  CHECK(std::ranges::any_of(session.folded().stacks, [&](const FoldedStack& stack) {
    return glob_matches(glob, user_stack(stack));
  }));
  CHECK_THAT(session.report("--quality"), !Catch::Contains("not read in time"));
}

TEST_CASE("a wait or a call has the callers beyond a large buffer, touched or not") {
  NEEDS_SAMPLE_HOOK();
  const std::string event = GENERATE("OFF_CPU", "SYSCALL_TIME", "calls:./app:read_some");
  NEEDS_EVENT(event.starts_with("calls:") ? "calls:libc:getenv" : event);
  const TempDir directory;
  // Its probe of each page would leave no gap.
  const std::string program =
      build_workload(directory, "stack-buffer.c", "-O2 -pthread -fno-stack-clash-protection");
  output_of("ln -s " + program + " app", directory.path());
  // The KiB of the buffer, how many of them are touched, and how many its callers use.
  for (const char* shape : {"20 0 24", "100 0 0", "100 100 0", "1000 0 0", "1000 8 0"}) {
    INFO(event << " " << shape);
    const Folded profile =
        Recorded(join({"-g -e", event, "./app", shape}, " "), directory.path()).folded();
    CHECK(profile.through("read_some") > 0);
    for (const FoldedStack& stack : profile.stacks) {
      if (!stack.passes_through("read_some")) continue;
      CHECK(glob_matches("[!T]*;reader;serve;read_some*", user_stack(stack)));
    }
  }
}

TEST_CASE("an event that is no timer gets the interrupted stack too") {
  NEEDS_SAMPLE_HOOK();
  const TempDir directory;
  // Its handler's first backtrace loads a library.
  const Recorded session("-g -e page-faults:1 " +
                         build_workload(directory, "far-stacks.c", "-O2 -rdynamic") + " handler 0");
  expect_stacks(session.folded(), "on_signal", "_start;*;main;descend;*;interrupted;*;on_signal*",
                5);
}

#if defined(__x86_64__)
TEST_CASE("a function that keeps its frame's address below the stack pointer has its callers") {
  NEEDS_SAMPLE_HOOK();
  const TempDir directory;
  // The rule is *(rsp - 8) + 8, as in OpenSSL's SHA-512.
  directory.write("hash.s", R"(.globl hash
    .type hash, @function
    hash: .cfi_startproc
      mov %rsp, %rax
      .cfi_def_cfa_register %rax
      and $-2048, %rsp
      mov %rax, -8(%rsp)
      .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
      xor %eax, %eax
    1: dec %rdi
      jnz 1b
      mov -8(%rsp), %rsp
      .cfi_def_cfa %rsp, 8
      ret
      .cfi_endproc
    .size hash, . - hash
    .section .note.GNU-stack, "", @progbits
    )");
  directory.write("app.c", R"(#include <time.h>
    void hash(long rounds);
    int main(void) { while (clock() < CLOCKS_PER_SEC / 5) hash(1000000); })");
  output_of("cc -O2 app.c hash.s -o app", directory.path());
  expect_stacks(Recorded("-g ./app", directory.path()).folded(), "hash", "_start;*;main;hash",
                at_least_for(0.2));
}
#endif

TEST_CASE("stacks are whole with musl") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("musl-gcc");
  const TempDir directory;
  const std::string flags = GENERATE("", "-static");
  directory.write("app.c", R"(#include <pthread.h>
    static volatile unsigned long sink;
    __attribute__((noipa)) void spin(void) { for (int i = 0; i < 100000000; i++) sink = sink * 3 + 1; }
    void* worker(void* unused) { spin(); return unused; }
    int main(void) { pthread_t t; pthread_create(&t, 0, worker, 0); pthread_join(t, 0); spin(); })");
  output_of("musl-gcc -O2 app.c -o app " + flags, directory.path());
  const Folded profile = Recorded("-g ./app", directory.path()).folded();
  expect_stacks(profile, "worker", "[!T]*;*;worker;spin", 10);
  expect_stacks(profile, "main", "_start*;main*", 10);
}

TEST_CASE("the cost of starting a thread has its caller") {
  NEEDS_ROOT();
  const TempDir directory;
  directory.write("app.c", R"(#include <pthread.h>
    static void* nothing(void* unused) { return unused; }
    int main(void) {
      pthread_t t;
      for (int i = 0; i < 4000; i++) if (!pthread_create(&t, 0, nothing, 0)) pthread_join(t, 0);
    })");
  output_of("gcc -O2 -pthread app.c -o app", directory.path());
  const Folded profile = Recorded("-g ./app", directory.path()).folded();
  expect_stacks(profile, "copy_process_[k]", "_start;*;main;pthread_create*", 5);
  // A new thread's first moments are at the same instruction.
  for (const FoldedStack& stack : profile.stacks) {
    if (stack.passes_through("ret_from_fork_[k]")) CHECK_FALSE(stack.passes_through("main"));
  }
}

#if defined(__x86_64__)
TEST_CASE("a program's own entry and threads are roots") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "own-roots.c", "-O2 -nostdlib -static");
  const Folded profile = Recorded("-g " + program).folded();
  expect_stacks(profile, "worker", "start_thread;worker;spin", 10);
  expect_stacks(profile, "_start", "_start*", 10);
}
#endif

TEST_CASE("no stack of LuaJIT's is whole without its root") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("luajit");
  const std::string mode = GENERATE("-joff", "-jon");
  const Folded profile =
      Recorded("-g luajit " + mode + " -e 'local a = 1; while os.clock() < 0.2 do " +
               "for i = 1, 1e4 do a = (a + i * 7 % 97) % 1003 + #tostring(i % 3) end end'")
          .folded();
  CHECK(profile.total() >= at_least_for(0.2));
  for (const FoldedStack& stack : profile.stacks) {
    const std::string frames = user_stack(stack);
    // Before main(), the loader runs.
    if (stack.truncated || frames.find("lua") == std::string::npos) continue;
    CHECK_THAT(frames, Catch::Contains("__libc_start_main"));
  }
}

}  // namespace
}  // namespace oprof::test
