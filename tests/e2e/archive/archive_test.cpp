#include <fmt/format.h>

#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

void write_small_session(const std::string& directory, const std::string& host, unsigned samples) {
  SessionBuilder builder(directory, daemon_recording(host));
  builder.add({.samples = samples});
  builder.commit(0, kSecond);
}

TEST_CASE("an archive gives the same answers with the originals gone") {
  NEEDS_ROOT();
  const TempDir work;
  output_of(fmt::format("mkdir src && cp {} src && gcc -O2 -g src/shares.c -o src/shares && "
                        "objcopy --only-keep-debug src/shares src/shares.dbg && "
                        "objcopy --strip-all --add-gnu-debuglink=src/shares.dbg src/shares && "
                        "operf -g src/shares 0.3",
                        source_path("tests/workloads/shares.c")),
            work.path());
  const auto answers = [&](const std::string& words) {
    return fmt::format(
        "opreport -l -g {0} && opreport --format=folded {0} && "
        "opannotate -s -i heavy {0} | grep : | grep -v 'Command line' && "
        "opannotate -a -i heavy {0} | grep : | grep -v 'Command line'",
        words);
  };
  const std::string before = output_of(answers(""), work.path());
  REQUIRE_THAT(before, Catch::Contains("shares.c:") && Catch::Contains("WORKER(heavy"));

  output_of(
      "oparchive --sources -o tree && oparchive --sources -o one.tar.zst && "
      "rm -r src oprofile_data && chmod -R a+rX tree one.tar.zst",
      work.path());
  CHECK(path_exists(work / "tree" + work / "src/shares"));
  for (const char* archive : {"archive:tree", "archive:one.tar.zst"}) {
    const std::string command = answers(archive);
    CHECK(output_of(nobody_can_profile() ? as_nobody(command) : command, work.path()) == before);
  }
  CHECK_THAT(output_of("tar --zstd -tf one.tar.zst", work.path()), Catch::Contains("src/shares.c"));
}

TEST_CASE("an archive made while the daemon writes is whole") {
  NEEDS_ROOT();
  const TempDir work;
  const TestDaemon daemon;
  const std::string program = build_workload(work, "shares.c");
  output_of(program + " 0.2");
  const Background busy(program + " 100");
  output_of(daemon.command("oparchive", "-o out image:" + program), work.path());
  const Profile profile = load("", "archive:" + work / "out");
  CHECK(by_function(profile).at("heavy") > 20);
  CHECK(samples_in("", "archive:" + work / "out" + " image-exclude:" + program) == 0);
}

TEST_CASE("archives of several hosts add up") {
  const TempDir work;
  write_small_session(work / "a", "alpha", 3);
  write_small_session(work / "b", "beta", 4);
  output_of("oparchive --session-dir=a -o a.tar.zst && oparchive --session-dir=b -o b-tree",
            work.path());
  const std::string both = fmt::format("archive:{},{}", work / "a.tar.zst", work / "b-tree");
  CHECK(samples_in("", both) == 7);
  CHECK(samples_in("", both + " host:beta") == 4);
  CHECK_THAT(output_of("opreport --group-by=host " + both),
             Catch::Contains("alpha") && Catch::Contains("beta"));
}

TEST_CASE("an archive replaces an earlier one, and nothing else") {
  const TempDir work;
  write_small_session(work / "a", "alpha", 3);
  write_small_session(work / "b", "beta", 4);
  const std::string output = GENERATE("out", "out.tar.zst");
  const std::string archive = "archive:" + work / output;
  output_of("oparchive --session-dir=a -o " + output, work.path());
  CHECK(run("oparchive --session-dir=b image:absent -o " + output, work.path()).status == 1);
  CHECK(samples_in("", archive) == 3);
  output_of("oparchive --session-dir=b -o " + output, work.path());
  CHECK(samples_in("", archive) == 4);

  work.write("mine/notes.txt", "precious");
  CHECK_THAT(run("oparchive --session-dir=a -o mine", work.path()).err,
             Catch::Contains("notes.txt"));
  CHECK(list_directory(work / "mine") == std::vector<std::string>{"notes.txt"});
}

TEST_CASE("a bad archive is refused, and leaves nothing behind") {
  const TempDir work;
  write_small_session(work / "a", "alpha", 3);
  output_of("mkdir tmp && oparchive --session-dir=a -o good.tar.zst && echo x >file", work.path());
  const auto [make, message] = GENERATE(table<std::string, std::string>(
      {{"head -c -9 good.tar.zst >bad", "truncated"},
       {"cp good.tar.zst bad && printf 1234 | dd of=bad bs=1 seek=300 conv=notrunc", "damaged"},
       {"cp file bad", "not a .tar.zst"},
       {"tar --zstd -cf bad file", "is not an archive"},
       {"tar --zstd -P --transform 's,^,../,' -cf bad file", "leads outside"},
       {"ln -s tmp link && tar --zstd -cf bad link", "not a regular file"},
       {"truncate -s 3M big && tar --zstd -cf bad big", "limit of 2.0 MiB"}}));
  output_of(make, work.path());
  for (const char* command : {"opreport archive:bad", "opimport --session-dir=new bad"}) {
    const Outcome outcome =
        run(std::string("TMPDIR=$PWD/tmp OPROFILE_UNPACK_LIMIT=2M ") + command, work.path());
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Catch::Contains(message) || Catch::Contains("neither"));
  }
  CHECK(list_directory(work / "tmp").empty());
  CHECK_FALSE(path_exists(work / "new"));
}

TEST_CASE("importing adds only what the session lacks") {
  const TempDir work;
  SessionBuilder builder(work / "a");
  builder.add({.samples = 1});
  builder.add({.at = kSecond, .program = "/bin/other", .samples = 2});
  builder.commit(0, 2 * kSecond);
  write_small_session(work / "b", "beta", 8);
  output_of("oparchive --session-dir=a -o first.tar.zst " + between(0, kSecond) +
                " && oparchive --session-dir=a -o other other",
            work.path());
  const auto after = [&](const std::string& inputs) {
    output_of("op_import --session-dir=sum " + inputs, work.path());
    return samples_in(work / "sum");
  };
  CHECK(after("first.tar.zst first.tar.zst") == 1);
  CHECK(after("a") == 3);
  builder.add({.at = 2 * kSecond, .samples = 4});
  builder.commit(2 * kSecond, 3 * kSecond);
  CHECK(after("a other first.tar.zst") == 7);

  work.write("old", "DAE\nand more");
  const Outcome refused = run("opimport --session-dir=sum b old", work.path());
  CHECK_THAT(refused.err, Catch::Contains("OProfile's sample files"));
  CHECK(samples_in(work / "sum") == 7);
  CHECK(after("b/samples/current") == 15);

  output_of("opimport --session-dir=part other", work.path());
  output_of("opimport --session-dir=part a", work.path());
  CHECK(samples_in(work / "part") == 7);
}

}  // namespace
}  // namespace oprof::test
