#include <sys/stat.h>

#include "daemon/directory/access.h"
#include "daemon/directory/log_file.h"
#include "daemon/directory/profiles.h"
#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace oprof::test {
namespace {

TEST_CASE("a directory is safe only if nobody else can change the way to it") {
  const TempDir top;
  output_of(
      "umask 022; mkdir -p sticky/private open/private group; chmod 1777 sticky; chmod 777 open;"
      "chmod 775 group; ln -s sticky/private good; ln -s $PWD/open/private bad; ln -s loop loop;"
      "ln -s ../sticky/private open/detour; touch sticky/daemonrc",
      top.path());
  for (const char* safe : {"sticky/private", "sticky/new/deeper", "good", "good/../private"}) {
    INFO(safe);
    CHECK_NOTHROW(check_daemon_directory(top / safe));
  }
  for (const char* unsafe : {"sticky", "open", "open/private", "open/new", "group", "bad",
                             "open/detour", "good/../../open/private"}) {
    INFO(unsafe);
    CHECK_THROWS_WITH(check_daemon_directory(top / unsafe), Catch::Contains("could tamper"));
  }
  CHECK_THROWS_WITH(check_daemon_directory(top / "loop"), Catch::Contains("symbolic links"));

  output_of("ln -s ../../open/private sticky/private/samples", top.path());
  CHECK_THROWS_WITH(check_daemon_directory(top / "good"), Catch::Contains("could tamper"));
}

TEST_CASE("samples and images are closed to others, whatever the umask") {
  const TempDir top;
  const mode_t usual = ::umask(GENERATE(0, 077));
  prepare_daemon_directory(top / "a/private", std::nullopt);
  prepare_daemon_directory(top / "a/shared", ::getegid());
  ::umask(usual);
  CHECK(output_of("stat -c %a a a/private{,/samples,/images} a/shared{,/samples,/images} | xargs",
                  top.path()) == "755 755 700 700 755 2750 2750\n");
}

TEST_CASE("saving never overwrites, and never leaves the samples directory") {
  const TempDir session;
  CHECK_FALSE(save_current_profile(session.path(), "first"));
  session.write("samples/current/segment", "one");
  CHECK(save_current_profile(session.path(), "first"));
  session.write("samples/current/segment", "two");
  CHECK_THROWS_WITH(save_current_profile(session.path(), "first"),
                    Catch::EndsWith("already exists"));
  for (const char* name : {"", "..", "../x", "a/b", ".hidden", "current", "operf.log", "a\nb"}) {
    CHECK_THROWS(save_current_profile(session.path(), name));
  }
  CHECK(read_file(session / "samples/first/segment") == "one");
  CHECK(read_file(session / "samples/current/segment") == "two");
}

TEST_CASE("a log stays within its limit, and keeps the latest lines") {
  const TempDir directory;
  LogFile log(directory / "log", false, 1000);
  for (int i = 0; i < 500; ++i) log.write("line " + std::to_string(i) + "\x1b");
  CHECK(list_directory(directory.path()) == std::vector<std::string>{"log", "log.1"});
  CHECK(read_file(directory / "log").size() + read_file(directory / "log.1").size() <= 2000);
  CHECK_THAT(read_file(directory / "log"), Catch::EndsWith("line 499\\x1b\n"));
}

}  // namespace
}  // namespace oprof::test
