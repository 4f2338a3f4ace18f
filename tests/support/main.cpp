#define CATCH_CONFIG_RUNNER
#include <cstdio>
#include <cstdlib>

#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace {

constexpr int kSkippedStatus = 4;  // Catch2 3 sets it for CTest.
bool a_test_asserted_nothing = false;

// Catch2's own warning would also refuse a section that only sets things up.
struct AssertionCounter : Catch::TestEventListenerBase {
  using Catch::TestEventListenerBase::TestEventListenerBase;

  void testCaseEnded(const Catch::TestCaseStats& test) override {
    if (test.totals.assertions.total() > 0) return;
    std::fputs("FAILED: a test asserted nothing\n", stderr);
    a_test_asserted_nothing = true;
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(AssertionCounter)

int main(int argc, char** argv) {
  // Tests find our commands by name, and never touch the user's own settings or servers.
  const oprof::test::TempDir home;
  const char* path = std::getenv("PATH");
  const std::string search = oprof::test::build_path("bin") + ":" + (path ? path : "/usr/bin:/bin");
  ::setenv("PATH", search.c_str(), 1);
  ::setenv("HOME", home.path().c_str(), 1);
  ::setenv("LC_ALL", "C.UTF-8", 1);
  ::setenv("RC_PARAMS", "seed=1", 0);
  ::unsetenv("OPROFILE_SESSION_DIR");
  ::unsetenv("DEBUGINFOD_URLS");

  const int status = Catch::Session().run(argc, argv);
  if (status == kSkippedStatus || a_test_asserted_nothing) return 1;  // Catch2 2 counts failures.
  if (status != 0) return status;
  return oprof::test::has_skipped() ? kSkippedStatus : 0;
}
