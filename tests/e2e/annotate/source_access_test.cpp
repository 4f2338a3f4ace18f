#include <fmt/format.h>

#include "tests/e2e/annotate/placed_samples.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

constexpr std::uint32_t kNobody = 65534;

// A program of nobody's, whose debug information names a file of root's and a private one of its
// own.
struct NamesPrivateFiles {
  NamesPrivateFiles() {
    dir.write("root/key", "ROOT ONLY\n");
    dir.write("home/own.c", "OWN TEXT\n");
    dir.write("app.c", fmt::format("#line 1 \"{0}/root/key\"\nvoid one(void) {{}}\n"
                                   "#line 1 \"{0}/home/own.c\"\nint main(void) {{ return 0; }}\n",
                                   dir.path()));
    output_of("gcc -g app.c -o app && chmod 700 root home && chown -R nobody app home", dir.path());
    const auto functions = functions_by_nm(dir / "app");
    samples = {{functions.at("one").start, 100}, {functions.at("main").start, 100}};
  }

  TempDir dir;
  std::vector<Placed> samples;
};

TEST_CASE("only the sources that a binary's owner could read are shown or archived") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const NamesPrivateFiles app;
  const PlacedSamples session(app.dir / "app", app.samples,
                              {.owner_uid = GENERATE(kNobody, kUnknownOwner)});
  for (const char* arguments : {"-s", "-sa", "-s --search-dirs=/", "-s --root=/"}) {
    const Outcome listing = run(session.command("opannotate", arguments));
    CHECK_THAT(listing.out, Catch::Contains("OWN TEXT") && !Catch::Contains("ROOT ONLY"));
    CHECK_THAT(listing.err, Catch::Contains("root/key is left out"));
  }
  const TempDir out;
  const Outcome archived = run(session.command("oparchive", "--sources -o a.tar"), out.path());
  CHECK_THAT(archived.err, Catch::Contains("Source file: " + app.dir / "home/own.c") &&
                               Catch::Contains("root/key is left out"));
  CHECK_THAT(output_of("tar -tf a.tar", out.path()),
             Catch::Contains("own.c") && !Catch::Contains("root/key"));
}

TEST_CASE("an archive's own debug file does not have the rights of the binary's owner") {
  const TempDir dir;
  dir.write("private/app.c", "int main(void) { return 0; } // TEXT\n");
  output_of(
      "gcc -g private/app.c -o app && objcopy --only-keep-debug app app.debug && "
      "objcopy -g --add-gnu-debuglink=app.debug app && chmod 700 private",
      dir.path());
  const PlacedSamples session(dir / "app", {{functions_by_nm(dir / "app").at("main").start}});
  output_of(session.command("oparchive", "-o a"), dir.path());
  CHECK_THAT(run("opannotate -s archive:a", dir.path()).out, Catch::Contains("// TEXT"));
  output_of("rm app.debug", dir.path());
  CHECK_THAT(run("opannotate -s archive:a", dir.path()).err, Catch::Contains("app.c is left out"));
}

TEST_CASE("a recorded owner is believed in one's own session, and not in an archive or another's") {
  SKIP_UNLESS(::geteuid() == 0, "it needs root");
  const NamesPrivateFiles app;
  const PlacedSamples session(app.dir / "app", app.samples, {.owner_uid = 0});
  const auto shows_key = [&](const std::string& command) {
    const Outcome listing = run(command, app.dir.path());
    CHECK_THAT(listing.out, Catch::Contains("OWN TEXT"));
    return listing.out.find("ROOT ONLY") != std::string::npos;
  };
  CHECK(shows_key(session.command("opannotate", "-s")));

  output_of(session.command("oparchive", "-o a"), app.dir.path());
  CHECK_FALSE(shows_key("opannotate -s archive:a"));
  output_of(fmt::format("ln -s {0}/root a{0}/root", app.dir.path()), app.dir.path());
  CHECK_FALSE(shows_key("opannotate -s archive:a"));

  output_of("chown -R nobody " + session.path());
  CHECK_FALSE(shows_key(session.command("opannotate", "-s")));
}

}  // namespace
}  // namespace oprof::test
