#include <fmt/format.h>

#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// A directory with a session of three samples, "s".
struct Workplace : TempDir {
  Workplace() {
    SessionBuilder builder(*this / "s");
    builder.add({.samples = 3});
    builder.commit(0, kSecond);
  }

  [[nodiscard]] Outcome archive(const std::string& output, const std::string& prefix = "") const {
    return run(fmt::format("umask 022; {} oparchive --session-dir=s -o {}", prefix, output),
               path());
  }
  std::string shell(const std::string& command) const { return output_of(command, path()); }
};

TEST_CASE("an archive is what its name says, and is read back") {
  const Workplace work;
  const auto [name, unpack] = GENERATE(table<std::string, std::string>({{"a.tar.gz", "gzip -dc"},
                                                                        {"a.TGZ", "gzip -dc"},
                                                                        {"a.tar.xz", "xz -dc"},
                                                                        {"a.tar.zst", "zstd -dc"},
                                                                        {"a.tar", "cat"}}));
  REQUIRE(work.archive(name).status == 0);
  REQUIRE(work.archive(name).status == 0);
  work.shell(fmt::format("{} <{} >plain", unpack, name));
  CHECK_THAT(work.shell("tar -tf - <plain"), Catch::StartsWith("var/lib/oprofile/manifest\n"));
  CHECK(samples_in("", "archive:" + work / name) == 3);
  if (name == "a.tar") return;

  // The last bytes are a checksum or a length.
  std::string bytes = read_file(work / name);
  work.write("short", bytes.substr(0, bytes.size() - 3));
  bytes[bytes.size() - 6] ^= 1;
  work.write("flipped", bytes);
  CHECK_THAT(run("opreport archive:short", work.path()).err, Catch::Contains("truncated"));
  CHECK_THAT(run("opreport archive:flipped", work.path()).err, Catch::Contains("damaged"));
}

TEST_CASE("an archive goes to a descriptor, and a name of another format is refused") {
  const Workplace work;
  for (const char* name : {"-", "/dev/fd/1", "/dev/stdout"}) {
    work.write("piped", work.archive(name).out);
    CHECK(samples_in("", "archive:" + work / "piped") == 3);
  }
  for (const char* name : {"a.zip", "a.tar.bz2", "a.gz"}) {
    CHECK_THAT(work.archive(name).err, Catch::Contains("end the name in .tar.zst"));
  }
  CHECK(list_directory(work.path()) == std::vector<std::string>{"piped", "s"});
}

TEST_CASE("an archive takes the place of nothing that the user made") {
  const Workplace work;
  const auto [setup, output] = GENERATE(table<std::string, std::string>(
      {{"mkdir -p out/empty/folder", "out"},
       {"oparchive --session-dir=s -o out && mkdir out/var/mine", "out"},
       {"oparchive --session-dir=s -o out && touch out/var/.oprof-notes", "out"},
       {"oparchive --session-dir=s -o out", "out archive:out"},
       {"mkdir -m 555 out", "out"},
       {"tar -czf out.tar.gz s", "out.tar.gz"},
       {"oparchive --session-dir=s -o out.tgz && chmod 444 out.tgz", "out.tgz"}}));
  INFO(setup);
  work.shell(setup);
  const std::string state = "find out* -printf '%p %i %s\\n' | sort";
  const std::string before = work.shell(state);
  CHECK(work.archive(output).status == 1);
  CHECK(work.shell(state) == before);
}

TEST_CASE("an archive is no more open than its profile") {
  const Workplace work;
  const std::string output = GENERATE("out", "out.tar.zst");
  work.shell("chmod -R a+rX s");
  REQUIRE(work.archive(output).status == 0);
  CHECK(work.shell("find out* ! -perm -044").empty());
  work.shell("chmod 750 s/samples/current");
  REQUIRE(work.archive(output).status == 0);
  CHECK(work.shell("find out* ! -path out -perm /077").empty());
}

TEST_CASE("under sudo an archive belongs to the user who called it") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const Workplace work;
  work.shell("chmod 700 s");
  for (const char* output : {"new/tree", "new/tree", "new/a.tgz", "new/a.tgz"}) {
    REQUIRE(work.archive(output, "SUDO_UID=1234 SUDO_GID=1235").status == 0);
    CHECK(work.shell("find new -printf '%U:%G\\n' | sort -u") == "1234:1235\n");
  }
}

}  // namespace
}  // namespace oprof::test
