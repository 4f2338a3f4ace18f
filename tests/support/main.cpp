#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

constexpr int kSkippedStatus = 77;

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

  Catch::Session session;
  session.configData().warnings = Catch::WarnAbout::NoAssertions;
  const int status = session.run(argc, argv);
  if (status != 0) return status == kSkippedStatus ? 1 : status;  // It may count the failures.
  return oprof::test::has_skipped() ? kSkippedStatus : 0;
}
