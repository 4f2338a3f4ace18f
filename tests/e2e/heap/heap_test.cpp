// The truth is the count that workloads/heap.cpp keeps of itself, and heaptrack's.
#include <fmt/format.h>

#include <csignal>
#include <sstream>

#include "libop/base/text.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// Without tail calls, each caller keeps its frame.
const std::string kHeapFlags = "-O1 -g -fomit-frame-pointer";

std::string heap_library() { return build_path("lib/oprof/libopheap.so"); }

Outcome record_heap(const TestSession& session, const std::string& arguments,
                    const std::string& environment = "") {
  return run(environment + " " + session.command("operf", arguments));
}

TEST_CASE("with --heap=1, each caller's bytes are the program's own count") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string program = build_workload(work, "heap.cpp", kHeapFlags);
  const std::string plugin = work / "plugin.so";
  output_of(fmt::format("g++ -O1 -shared -fPIC -DPLUGIN {} -o {}",
                        quote(source_path("tests/workloads/heap.cpp")), plugin));
  for (const char* allocator : {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    INFO(allocator);
    const std::string preload = fmt::format("LD_PRELOAD={}", allocator);
    SKIP_UNLESS(run(preload + " /bin/true").err.empty(),
                std::string(allocator) + " is not installed");
    const TestSession session;
    const Outcome outcome =
        record_heap(session, fmt::format("--heap=1 {0} exec {0} kinds {1}", program, plugin),
                    is_sanitized() ? "" : preload);
    INFO(outcome.err);
    REQUIRE(outcome.status == 128 + SIGKILL);
    const Folded allocated = session.folded("event:HEAP_ALLOCATED");
    const Folded live = session.folded("event:HEAP_LIVE");
    const Folded peak = session.folded("event:HEAP_PEAK");

    std::istringstream told(outcome.out + "before_exec 123456 0 0");
    std::string caller;
    std::uint64_t own[3] = {};
    int callers = 0;
    for (; told >> caller >> own[0] >> own[1] >> own[2]; ++callers) {
      INFO(caller);
      CHECK(allocated.self(caller) == own[0]);
      CHECK(live.self(caller) == own[1]);
      CHECK(peak.self(caller) == own[2]);
    }
    CHECK(callers == 11);
    for (const FoldedStack& stack : allocated.stacks) {
      if (stack.frames.back().starts_with("by_")) CHECK(stack.passes_through("_start"));
    }
    CHECK(allocated.through("start_thread") >= 48'000);
  }
}

// Over 4 standard deviations.
TEST_CASE("sampled, a caller's bytes are within 15%, whatever the size of its blocks") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string program = build_workload(work, "heap.cpp", kHeapFlags);
  const Recorded session(
      fmt::format("--heap sh -c '{0} churn 10000000 60; {0} hoard 2000 300000'", program));
  const Folded allocated = session.folded("event:HEAP_ALLOCATED");
  const Folded live = session.folded("event:HEAP_LIVE");
  CHECK(allocated.self("churn") == Approx(600e6).epsilon(0.15));
  CHECK(live.self("churn") == 0);
  CHECK(live.self("hoard") == Approx(600e6).epsilon(0.15));
  CHECK(session.folded().through("churn") > 0);  // CPU time comes first.
}

TEST_CASE("threads that fork, and signal handlers that map, lose nothing") {
  NEEDS_ROOT();
  const TempDir work;
  const Recorded session("--heap=1 " + build_workload(work, "heap.cpp", kHeapFlags) + " storm");
  const auto told = split_words(session.operf.out);
  REQUIRE(told.size() == 6);
  const Folded allocated = session.folded("event:HEAP_ALLOCATED");
  CHECK(allocated.self("in_handler") == parse_unsigned(told[1]));
  CHECK(allocated.self("churn") == parse_unsigned(told[5]));
  CHECK(session.folded("event:HEAP_LIVE").self("churn") == 0);
}

TEST_CASE("a process whose clock is shifted keeps its live blocks") {
  NEEDS_ROOT();
  const std::string shifted = fmt::format("unshare -Tf --monotonic={}", GENERATE(-10, 100'000));
  INFO(shifted);
  SKIP_UNLESS(run(shifted + " true").status == 0, "it needs a time namespace");
  const TempDir work;
  const std::string script =
      fmt::format("(sleep 1.5; touch end) & {0} {1} serve end; {0} {1} hoard 7 99", shifted,
                  build_workload(work, "heap.cpp", kHeapFlags));
  const Recorded session("--heap=1 sh -c " + quote(script), work.path());
  const std::uint64_t live = session.folded("event:HEAP_LIVE").self("hoard");
  CHECK(live > (1 << 20));
  CHECK(live % (1 << 20) == 7 * 99);
  CHECK(live == session.folded("event:HEAP_ALLOCATED").self("hoard"));
}

TEST_CASE("a plugin that takes another's place does not get its stacks") {
  NEEDS_ROOT();
  const TempDir work;
  work.write(
      "p.c",
      "void* malloc(unsigned long); void* volatile kept; void NAME(void) { kept = malloc(10); }");
  work.write("a.c",
             "#include <dlfcn.h>\n#include <unistd.h>\n int main(int count, char** words) {"
             "  for (int i = 1; i < count; i += 2) {"
             "    void* plugin = dlopen(words[i], RTLD_NOW);"
             "    for (int n = 0; n < 300; ++n) usleep(1000), ((void (*)(void))dlsym(plugin, "
             "words[i + 1]))();"
             "    dlclose(plugin); } }");
  output_of(
      "gcc a.c && for name in one two; do gcc -shared -fPIC -DNAME=$name p.c -o $name.so; done",
      work.path());
  const Folded live =
      Recorded("--heap=1 ./a.out ./one.so one ./two.so two", work.path()).folded("event:HEAP_LIVE");
  CHECK(live.self("one") == 3000);
  CHECK(live.self("two") == 3000);
}

TEST_CASE("a program outlives a recorder that is killed or frozen, and lost frees are told") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string program = build_workload(work, "heap.cpp", kHeapFlags);
  const TestSession killed;
  Background orphan(
      killed.command("operf", fmt::format("--heap=1 {} signal-parent {} | cat", program, SIGKILL)));
  const TestSession frozen;
  const Outcome outcome =
      record_heap(frozen, fmt::format("--heap=1 {} signal-parent {}", program, SIGSTOP));
  CHECK(outcome.out == "done\n");
  CHECK_THAT(outcome.err, Contains("frees"));
  CHECK_THAT(frozen.report("-l event:HEAP_LIVE"), Contains("unsure"));
  CHECK(orphan.wait().out == "done\n");
}

TEST_CASE("another user's service finds a daemon that starts later, and outlasts its segments",
          "[serial]") {
  NEEDS_ROOT();
  SKIP_UNLESS(nobody_can_profile(), "the user nobody cannot run our programs");
  const TempDir work;
  const std::string program = build_workload(work, "heap.cpp", kHeapFlags);
  const TestDaemon daemon("");
  output_of(fmt::format("chmod a+rx {} {}", work.path(), parent_directory(daemon.path())));
  Background service(
      as_nobody(fmt::format("env LD_PRELOAD={} OPROF_HEAP_SOCKET={}/heap {} serve {}",
                            heap_library(), daemon.path(), program, work / "stop")));
  daemon.control("--start --event=TIMER:2Hz");
  const auto hoarded = [&] {
    daemon.control("--dump");
    const Outcome report = run(daemon.command("opreport", "--format=folded event:HEAP_LIVE"));
    return Folded(report.out).self("hoard");
  };
  REQUIRE(eventually([&] { return hoarded() > 20 << 20; }));
  const std::uint64_t before = hoarded();
  daemon.control("--event=TIMER:3Hz");
  daemon.control("--reset");
  CHECK(eventually([&] { return hoarded() != 0; }));
  CHECK(hoarded() >= before);

  const Background crowd(
      as_nobody(fmt::format("env LD_PRELOAD={} OPROF_HEAP_SOCKET={}/heap sh -c 'for n in $(seq "
                            "130); do sleep 100 & done; wait'",
                            heap_library(), daemon.path())));
  CHECK(eventually([&] {
    daemon.control("--dump");
    return daemon.report().find("the limit is 128") != std::string::npos;
  }));
  work.write("stop", "");
  CHECK(service.wait().status == 0);
}

TEST_CASE("blocks that may have been freed while the daemon was stopped are unsure") {
  NEEDS_ROOT();
  const TempDir work;
  const TestDaemon daemon("--start --event=TIMER:2Hz");
  const Background service(fmt::format("exec env LD_PRELOAD={} OPROF_HEAP_SOCKET={}/heap {} hold",
                                       heap_library(), daemon.path(),
                                       build_workload(work, "heap.cpp", kHeapFlags)));
  const auto live = [&] {
    daemon.control("--dump");
    return Folded(run(daemon.command("opreport", "--format=folded event:HEAP_LIVE")).out);
  };
  REQUIRE(eventually([&] { return live().self("hoard") != 0; }));
  daemon.control("--stop");
  const std::uint64_t held = live().self("hoard");
  CHECK(held != 0);
  daemon.control("--start");
  CHECK(live().self("[unsure]") >= held);
  CHECK(live().self("hoard") == 0);
}

TEST_CASE("allocations have Python's frames, and add up as heaptrack's do") {
  NEEDS_EVENT("OFF_CPU");
  NEEDS_PROGRAM("/usr/bin/python3");
  NEEDS_PROGRAM("heaptrack");
  const TempDir work;
  work.write("a.py",
             "def grow(): return [bytes(10000) for _ in range(1000)]\n"
             "def outer(): return len(grow())\n"
             "print(outer())\n");
  const Recorded session("--heap=1 /usr/bin/python3 -S a.py", work.path());
  CHECK(session.operf.out == "1000\n");
  const Folded peak = session.folded("event:HEAP_PEAK");
  CHECK(peak.through("outer_[j]") == Approx(10e6).epsilon(0.01));
  CHECK(peak.through("outer_[j]") == peak.through("grow_[j]"));

  // heaptrack sees no mmap, but these calls make none.
  const Folded theirs(output_of(
      "heaptrack -o h /usr/bin/python3 -S a.py >&2 && heaptrack_print h.* --flamegraph-cost-type "
      "peak -F stacks >&2 && sed 's/^/python3;/; s/; / /' stacks",
      work.path()));
  CHECK(peak.through("_PyObject_MakeTpCall") ==
        Approx(theirs.through("_PyObject_MakeTpCall")).epsilon(0.001));
}

TEST_CASE("a program that cannot preload the library runs, and is told why") {
  NEEDS_ROOT();
  const TempDir work;
  work.write("a.c", "int main() { return 0; }");
  output_of(
      "gcc -static a.c -o static && gcc a.c -o setuid && chown nobody setuid && chmod u+s setuid",
      work.path());
  CHECK_THAT(Recorded("--heap ./static", work.path()).operf.err, Contains("statically linked"));
  CHECK_THAT(Recorded("--heap env ./static", work.path()).operf.err,
             Contains("/static has no heap profile"));
  if (!output_of("findmnt -no OPTIONS -T . | grep nosuid || true", work.path()).empty()) return;
  CHECK_THAT(Recorded("--heap ./setuid", work.path()).operf.err, Contains("is setuid"));
}

TEST_CASE("a program with AddressSanitizer or its own operator new runs as it would alone") {
  NEEDS_ROOT();
  const TempDir work;
  work.write("a.cpp",
             "#include <stdio.h>\n#include <stdlib.h>\n int calls;"
             "void* operator new(size_t n) { ++calls; return malloc(n); }"
             "void operator delete(void* p) noexcept { ++calls; free(p); }"
             "int main() { delete[] new int[5]; delete new int; printf(\"%d\", calls); }");
  for (const char* flags : {"", "-fsanitize=address -fno-sized-deallocation"}) {
    const std::string alone = output_of(fmt::format("g++ {} a.cpp && ./a.out", flags), work.path());
    CHECK(Recorded("--heap=1 ./a.out", work.path()).operf.out == alone);
  }
}

TEST_CASE("operf --heap refuses what it cannot do") {
  const TestSession session;
  for (const char* value : {"0", "-1", "many", "2G"}) {
    const Outcome outcome = record_heap(session, fmt::format("--heap={} true", value));
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.err, Contains("is not a number of bytes"));
  }
  CHECK_THAT(record_heap(session, "--heap --pid=$$; true").err,
             Contains("has not loaded libopheap.so"));
}

}  // namespace
}  // namespace oprof::test
