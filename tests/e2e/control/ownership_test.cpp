// What operf and opcontrol may erase, and who may read what they write.
#include <fmt/format.h>

#include <csignal>

#include "libop/base/text.h"
#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// The profiles under ./oprofile_data that hold samples of the program.
std::string profiles_of(const Spinner& program, const TempDir& here) {
  std::vector<std::string> names;
  for (const std::string& name : list_directory(here / "oprofile_data/samples")) {
    const Outcome report = run("opreport --format=folded session:" + name, here.path());
    if (report.status == 0 && Folded(report.out).of_comm(program.name) > 0) names.push_back(name);
  }
  return join(names, " ");
}

void record_with_operf(const Spinner& program, const TempDir& here) {
  output_of("operf " + program.path + " 0.05", here.path());
}

TEST_CASE("operf and opcontrol work among a user's files, and leave them all") {
  NEEDS_ROOT();
  const TempDir here;
  const Spinner program(here);
  const std::string operf = "operf -d . " + program.path + " 0.05";
  here.write("images/logo.png", "mine");
  CHECK_THAT(run(operf, here.path()).err, Contains("images was not made by oprof"));
  CHECK(run("opcontrol --session-dir=. --reset", here.path()).status == 1);
  output_of("mv images pictures; " + operf + "; " + operf, here.path());

  const std::vector<std::string> files = {
      here.write("images/logo.png", "mine"), here.write("samples/previous/notes.txt", "mine"),
      here.write("samples/current/notes.txt", "mine"), here.write("samples/current/a.db", "mine")};
  output_of(operf + "; " + operf, here.path());
  CHECK_THAT(run("opcontrol --session-dir=. --reset", here.path()).err,
             Catch::StartsWith("Erased the profile " + here / "samples/current ("));
  for (const std::string& file : files) CHECK(read_file(file) == "mine");
  CHECK(list_directory(here / "samples/current").size() == 2);
  CHECK(list_directory(here / "samples") ==
        std::vector<std::string>{"current", "operf.log", "previous"});
}

TEST_CASE("runs that record nothing cost no profile") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const Spinner older(machine.files);
  const Spinner newer(machine.files);
  machine.type(
      fmt::format("mkdir oprofile_data; mount -t tmpfs -o size=8m,mode=755 disk oprofile_data;"
                  "operf {} 0.05; operf {} 0.05",
                  older.path, newer.path));
  const std::string list = "md5sum oprofile_data/samples/{previous,current}/*";
  const std::string before = machine.type(list);

  machine.type(
      "echo 'int main(void) {}' >app.c; cc -shared app.c -o libgone.so;"
      "cc app.c -o app -Wl,--no-as-needed -L. -lgone");
  for (const char* command : {"./app", "-e page-faults:1 ./app", "false"}) {
    CHECK_THAT(machine.run(std::string("operf ") + command).err, Contains("nothing was recorded"));
  }
  CHECK(machine.type(list) == before);

  REQUIRE(machine.run("cat /dev/zero >oprofile_data/filler").status != 0);
  for (int i = 0; i < 2; ++i) CHECK(machine.run("operf " + newer.path + " 0.05").status == 1);
  CHECK(machine.type(list) == before);

  // Killed before its first commit.
  machine.type("rm oprofile_data/filler");
  for (int i = 0; i < 2; ++i) {
    CHECK(machine.run("operf -e major-faults:99999 sh -c 'kill -9 $PPID'; exit").status ==
          128 + SIGKILL);
  }
  CHECK(machine.run("operf ./app").status == 127);
  CHECK(machine.type(list) == before);
}

TEST_CASE("operf never erases a daemon's, a saved or an imported profile") {
  NEEDS_ROOT();
  const TempDir here;
  const Spinner precious(here);
  const Spinner other(here);
  const std::string opcontrol = "OPROFILE_SESSION_DIR=oprofile_data opcontrol ";
  std::string name = "kept-";
  SECTION("a daemon's") {
    output_of(opcontrol + "--event=TIMER --start", here.path());
    precious.spin(0.05);
    output_of(opcontrol + "--shutdown", here.path());
  }
  SECTION("a saved one") {
    record_with_operf(precious, here);
    output_of(opcontrol + "--save=previous", here.path());
    name = "previous";
  }
  SECTION("one that was imported into a run of operf's") {
    output_of("operf -d elsewhere " + precious.path + " 0.05", here.path());
    record_with_operf(other, here);
    output_of("opimport elsewhere", here.path());
  }
  for (int i = 0; i < 3; ++i) record_with_operf(other, here);
  CHECK_THAT(profiles_of(precious, here), Catch::StartsWith(name));
}

TEST_CASE("opcontrol keeps comments, and says when opreport shows another session than it erased") {
  NEEDS_ROOT();
  const TempDir home;
  const Spinner program(home);
  const std::string opcontrol = "HOME=" + quote(home.path()) + " opcontrol ";
  const std::string comments = "# Mine.\nVMLINUX = none  # Too.\n";
  const std::string remembered = home.write(".oprofile/daemonrc", comments);
  const std::string settings = home.write("kept.rc", comments);
  output_of("mkdir far; chmod 640 kept.rc; ln -s ../kept.rc far/daemonrc", home.path());
  output_of(opcontrol + "--session-dir=~/far --idle", home.path());
  CHECK(read_file(remembered) == comments + "SESSION_DIR=" + home / "far\n");
  CHECK(read_file(settings) == comments + "IDLE=1\n");
  CHECK(output_of("stat -c %a kept.rc", home.path()) == "640\n");

  output_of("operf -d far " + program.path + " 0.05", home.path());
  record_with_operf(program, home);
  CHECK_THAT(run(opcontrol + "--reset --deinit", home.path()).err,
             Contains("Erased the profile " + home / "far/samples/current") &&
                 Contains("opreport here reads " + home / "oprofile_data"));
  CHECK(profiles_of(program, home) == "current");
  CHECK(read_file(remembered) == comments);
}

TEST_CASE("an ordinary user's profile, log and kept binaries are theirs alone") {
  SKIP_UNLESS(nobody_can_profile(), "the user nobody may not sample");
  const TempDir here;
  const Spinner program(here);
  output_of("chown 65534 .", here.path());
  const std::string operf = as_nobody("operf " + program.path + " 0.05");
  output_of("umask 0; " + operf + "; " + operf, here.path());
  CHECK(output_of("stat -c %a images samples/{current,previous,operf.log} | xargs",
                  here / "oprofile_data") == "700 700 700 600\n");
}

}  // namespace
}  // namespace oprof::test
