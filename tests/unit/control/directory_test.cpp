#include <sys/stat.h>

#include "libop/base/files.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/log_file.h"
#include "libop/upkeep/profiles.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace oprof::test {
namespace {

const std::string kSegment = "1798200000-1798200060-kept-0123456789ab.db";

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
  session.write("samples/current/" + kSegment, "one");
  CHECK(save_current_profile(session.path(), "first"));
  session.write("samples/current/" + kSegment, "two");
  CHECK_THROWS_WITH(save_current_profile(session.path(), "first"),
                    Catch::EndsWith("already exists"));
  for (const char* name : {"", "..", "../x", "a/b", ".hidden", "current", "operf.log", "a\nb"}) {
    CHECK_THROWS(save_current_profile(session.path(), name));
  }
  CHECK(read_file(session / ("samples/first/" + kSegment)) == "one");
  CHECK(read_file(session / ("samples/current/" + kSegment)) == "two");
}

TEST_CASE("a folder is refused if a session would take over a name in it") {
  const TempDir top;
  const std::string setup =
      GENERATE("mkdir images; touch images/logo.png",
               "mkdir -p samples/previous; touch samples/previous/a.db", "mkdir images",
               "touch samples", "mkdir other; ln -s other images", "echo 12 >lock",
               "echo fine >status", "mkfifo control", "ln -s nowhere status",
               "touch .oprof_session; echo mine >lock", "touch .oprof_session; echo fine >status",
               "touch .oprof_session; mkdir samples other; ln -s ../other samples/current");
  INFO(setup);
  output_of("umask 022; " + setup, top.path());
  const std::string list = "find . -printf '%p %m %s\\n' | sort";
  const std::string before = output_of(list, top.path());
  CHECK_THROWS_WITH(prepare_daemon_directory(top.path(), std::nullopt),
                    Catch::Contains("not made by oprof") || Catch::Contains("symbolic link"));
  CHECK(output_of(list, top.path()) == before);
}

TEST_CASE("a session from before the mark is recognised, and so is a folder with other names") {
  const TempDir top;
  const std::string setup = GENERATE_COPY(
      as<std::string>{}, "touch notes.txt; echo IDLE=1 >daemonrc", "mkdir -m 700 samples images",
      "mkdir samples images; touch samples/operf.log; echo 12 >lock",
      "mkdir -p samples/saved images; touch samples/saved/" + kSegment);
  INFO(setup);
  output_of("umask 022; " + setup, top.path());
  prepare_daemon_directory(top.path(), std::nullopt);
  CHECK(path_exists(top / ".oprof_session"));
}

TEST_CASE("moving and erasing a profile leave a user's files where they are") {
  const TempDir session;
  const SessionPaths paths{session.path()};
  session.write("samples/current/" + kSegment, "ours");
  session.write("samples/current/notes.txt", "theirs");
  session.write("samples/current/results.db", "theirs");
  const std::vector<std::string> theirs = {"notes.txt", "results.db"};
  SECTION("moving") {
    move_profile(paths, "current", "previous");
    CHECK(list_directory(paths.profile("previous")) == std::vector{kSegment});
  }
  SECTION("erasing") { erase_profile(paths, "current"); }
  CHECK(list_directory(paths.current()) == theirs);
}

TEST_CASE("a log stays within its limit, and keeps the latest lines") {
  const TempDir directory;
  LogFile log(directory / "log", std::nullopt, false, 1000);
  for (int i = 0; i < 500; ++i) log.write("line " + std::to_string(i) + "\x1b");
  CHECK(list_directory(directory.path()) == std::vector<std::string>{"log", "log.1"});
  CHECK(read_file(directory / "log").size() + read_file(directory / "log.1").size() <= 2000);
  CHECK_THAT(read_file(directory / "log"), Catch::EndsWith("line 499\\x1b\n"));
}

}  // namespace
}  // namespace oprof::test
