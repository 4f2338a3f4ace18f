#include "libop/base/output_file.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "libop/base/command_line.h"
#include "libop/base/error.h"
#include "libop/base/temporary_directory.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof {
namespace {

using namespace std::string_literals;

void write_output(const std::string& path, Readers readers = Readers::kAnyone) {
  OutputFile file(path);
  file.write("report\n");
  file.commit(readers);
}

struct stat status_at(const std::string& path) {
  struct stat status {};
  REQUIRE(::lstat(path.c_str(), &status) == 0);
  return status;
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    ::setenv(name, value, 1);
  }
  ~ScopedVariable() { old_ ? ::setenv(name_, old_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

TEST_CASE("an output replaces an earlier report, and no program, source or input") {
  const TemporaryDirectory dir;
  using File = std::pair<std::string, std::string>;
  for (const auto& [name, content] :
       {File{"app", read_file("/bin/sh")}, File{"run", "#!/bin/sh\n"}, File{"app.c", "int x;\n"},
        File{"Makefile", "all:\n"}, File{"perf.data", "PERFILE2h\0"s}, File{"a.tgz", "\x1f\x8b"}}) {
    const std::string path = dir.path() + "/" + name;
    write_file(path, content);
    CHECK_THROWS_AS(write_output(path), Error);
    CHECK(read_file(path) == content);
  }
  for (const auto& [name, content] : {File{"r", "old\n"}, File{"gmon.out", "gmon\1\0"s},
                                      File{"p.pb.gz", "\x1f\x8b\0"s}, File{"empty.c", ""}}) {
    const std::string path = dir.path() + "/" + name;
    write_file(path, content);
    write_output(path);
    CHECK(read_file(path) == "report\n");
  }
}

TEST_CASE("a read-only file is not replaced, even by root") {
  const TemporaryDirectory dir;
  write_file(dir.path() + "/r.txt", "old\n", 0444);
  CHECK_THROWS_WITH(write_output(dir.path() + "/r.txt"), dir.path() + "/r.txt is read-only");
}

TEST_CASE("an output goes through a symbolic link, which stays") {
  const TemporaryDirectory dir;
  const std::string link = dir.path() + "/latest";
  REQUIRE(::symlink("target", link.c_str()) == 0);
  if (GENERATE(false, true)) write_file(dir.path() + "/target", "old\n");
  write_output(link);
  CHECK(read_link(link) == "target");
  CHECK(read_file(dir.path() + "/target") == "report\n");
}

TEST_CASE("a descriptor is written to where it stands") {
  const TemporaryDirectory dir;
  const std::string log = dir.path() + "/log";
  const UniqueFd fd(::open(log.c_str(), O_WRONLY | O_CREAT, 0600));
  write_all(fd.get(), "before\n", log);
  write_output("/dev/fd/" + std::to_string(fd.get()));
  write_all(fd.get(), "after\n", log);
  CHECK(read_file(log) == "before\nreport\nafter\n");
}

TEST_CASE("a run that is killed leaves the old file and nothing else") {
  const TemporaryDirectory dir;
  const std::string path = dir.path() + "/r.txt";
  write_file(path, "old\n");
  const pid_t child = ::fork();
  if (child == 0) {
    OutputFile file(path);
    file.write("half");
    ::raise(SIGKILL);
  }
  ::waitpid(child, nullptr, 0);
  CHECK(list_directory(dir.path()) == std::vector<std::string>{"r.txt"});
  CHECK(read_file(path) == "old\n");
}

TEST_CASE("an output is no more open than its source, or than the file it replaces") {
  const TemporaryDirectory dir;
  const std::string path = dir.path() + "/r.txt";
  write_file(path, "old\n");
  ::chmod(path.c_str(), 0644);
  CHECK(readers_of("/bin/sh") == Readers::kAnyone);
  CHECK(readers_of(path) == Readers::kOwner);  // Its directory is private.
  write_output(path, Readers::kAnyone);
  CHECK((status_at(path).st_mode & 0777) == 0644);
  write_output(path, Readers::kOwner);
  CHECK((status_at(path).st_mode & 0777) == 0600);
  write_output(path, Readers::kAnyone);
  CHECK((status_at(path).st_mode & 0777) == 0600);
}

TEST_CASE("under sudo a new output is the caller's, and an old one keeps its owner") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const TemporaryDirectory dir;
  const ScopedVariable uid("SUDO_UID", "1234");
  const ScopedVariable gid("SUDO_GID", "1235");
  make_output_directories(dir.path() + "/made");
  write_output(dir.path() + "/made/new", Readers::kOwner);
  write_output(dir.path() + "/made/new", Readers::kOwner);
  CHECK(status_at(dir.path()).st_uid == 0);
  CHECK(status_at(dir.path() + "/made").st_uid == 1234);
  CHECK(status_at(dir.path() + "/made/new").st_uid == 1234);
  CHECK(status_at(dir.path() + "/made/new").st_gid == 1235);

  const std::string old = dir.path() + "/old";
  write_file(old, "old\n");
  write_output(old);
  CHECK(status_at(old).st_uid == 0);
  REQUIRE(::chown(old.c_str(), 77, 77) == 0);
  write_output(old);
  CHECK(status_at(old).st_uid == 77);
  CHECK_THROWS_AS(write_output(old, Readers::kOwner), Error);
}

TEST_CASE("options that take paths expand a tilde") {
  const ScopedVariable home("HOME", "/home/me");
  std::string directory;
  std::string list;
  std::string name;
  CommandLine line({.name = "tool"});
  line.option("dir", 0, "DIR", "", directory);
  line.option("dirs", 0, "DIRS", "", list);
  line.option("name", 0, "NAME", "", name);
  const char* words[] = {"tool", "--dir=~/a,~", "--dirs=~,b~, ~root/c,~no-such-user", "--name=~"};
  REQUIRE(line.parse(4, words));
  CHECK(directory == "/home/me/a,~");
  CHECK(list == "/home/me,b~,/root/c,~no-such-user");
  CHECK(name == "~");
}

}  // namespace
}  // namespace oprof
