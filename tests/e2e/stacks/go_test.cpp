// Go's runtime switches stacks, and its own backtrace says what lies beyond each switch.
#if defined(__x86_64__)

#include <fmt/format.h>

#include "libop/base/text.h"
#include "tests/e2e/stacks/expect.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/go_workload.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// "a;b;c;", with the names that Go itself uses.
std::string go_stack(const FoldedStack& stack) {
  std::string line;
  for (std::string_view frame : stack.frames) {
    if (frame.ends_with(".abi0")) frame.remove_suffix(5);
    line.append(frame).push_back(';');
  }
  return line;
}

// Nearly all samples that match `inner` start with the backtrace that `function` printed, and none
// that is whole has other callers above that function.
void expect_go_callers(const Recorded& session, const Folded& profile, const std::string& function,
                       const std::string& inner) {
  std::string truth;
  for (const std::string_view line : split(session.operf.out, '\n')) {
    if (line.ends_with(";" + function + ";")) truth = line;
  }
  INFO(truth << inner);
  REQUIRE_FALSE(truth.empty());
  std::uint64_t right = 0;
  std::uint64_t others = 0;
  std::string unexpected;
  for (const FoldedStack& stack : profile.stacks) {
    const std::string line = go_stack(stack);
    const bool agrees = !stack.truncated && line.starts_with(truth);
    if (!stack.truncated && !agrees && stack.passes_through(function)) FAIL_CHECK(line);
    if (!glob_matches("*" + inner + "*", line)) continue;
    (agrees ? right : others) += stack.number;
    if (!agrees) unexpected.append(line).push_back('\n');
  }
  INFO(unexpected);
  CHECK(right >= 5);
  CHECK(others <= 3 + right / 10);
}

void build_go_app(const TempDir& directory, bool with_c, const std::string& flags) {
  build_go_workload(directory / "app", fmt::format("CGO_ENABLED={:d}", with_c), flags);
}

void check_go_switches(bool with_c, const std::string& flags) {
  NEEDS_SAMPLE_HOOK();
  NEEDS_PROGRAM("go");
  const TempDir directory;
  build_go_app(directory, with_c, flags);
  const Recorded session("-g ./app", directory.path());
  const Folded profile = session.folded();
  const auto expect = [&](const std::string& function, const std::string& inner) {
    expect_go_callers(session, profile, function, inner);
  };
  expect("main.onSystemStack", "runtime.systemstack;runtime.callers.func1;");
  expect("main.inVdso", "time.now;?*;");
  expect("main.growing", "runtime.morestack;runtime.newstack;runtime.copystack;");
  expect("main.signalled", "sigreturn");
  if (!with_c) return;
  std::uint64_t outside_callback = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (glob_matches("runtime.goexit;*;main.inC;*;runtime.asmcgocall;?*", go_stack(stack))) {
      outside_callback += stack.number;
    }
  }
  CHECK(outside_callback >= at_least_for(0.15));
  expect("main.throughC", "main.calledBack;");
  expect("main.throughC",
         "runtime.asmcgocall;*;runtime.cgocallback;*;main.calledBack;*runtime.asmcgocall;");
}

TEST_CASE("Go keeps its callers across its stack switches") { check_go_switches(false, ""); }

TEST_CASE("Go keeps its callers when it is stripped") {
  check_go_switches(false, "-ldflags='-s -w'");
}

TEST_CASE("Go keeps its callers through C, in a stripped PIE") {
  check_go_switches(true, "-buildmode=pie -ldflags='-s -w -linkmode=external'");
}

TEST_CASE("Go keeps its callers while it waits in C, also if it never returns", "[serial]") {
  const std::string event = GENERATE("OFF_CPU", "SYSCALL_TIME");
  NEEDS_EVENT(event);
  NEEDS_PROGRAM("go");
  const TempDir directory;
  build_go_app(directory, true, "");
  const Recorded session("-g --duration=1s -e " + event + " ./app waits", directory.path());
  const Folded profile = session.folded();
  expect_go_callers(session, profile, "main.napsInC", "main.napsInC;*runtime.asmcgocall;*sleep");
  expect_go_callers(session, profile, "main.stuckInC", "main.stuckInC;*runtime.asmcgocall;*sleep");
  CHECK(profile.through("main.napsInC") > 0.15e9);
  CHECK(profile.through("main.stuckInC") > 0.3e9);
}

}  // namespace
}  // namespace oprof::test

#endif
