// Debug information that lies in several files, of which one is gone or is not its owner's to read.
#include <fmt/format.h>

#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

constexpr const char* kInlinedSpin = R"(
  #include <time.h>
  static volatile int sink;
  static inline __attribute__((always_inline)) void inlined_spin(void) {
    for (int i = 0; i < 1000000; ++i) sink += i;
  }
  int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) inlined_spin();
  })";

// How to build `app` so that its inlined function is described in the file `part`.
struct SplitBuild {
  std::string script;
  std::string part;
};

SplitBuild each_split_build() {
  const std::string strip = "objcopy -g --add-gnu-debuglink=app.debug app";
  return GENERATE_COPY(
      SplitBuild{"gcc -O2 -g -gsplit-dwarf -c app.c && gcc app.o -o app", "app.dwo"},
      SplitBuild{"gcc -O2 -g app.c -o app && cp app twin && dwz -m app.dwz -r app twin", "app.dwz"},
      SplitBuild{"gcc -O2 -g app.c -o app && objcopy --only-keep-debug app app.debug && " + strip,
                 "app.debug"});
}

Outcome inlined_lines(const TestSession& session, const std::string& arguments = "") {
  return run(session.command("opreport", "--inline --lines " + arguments));
}

TEST_CASE("a part of the debug information that is gone or stale is named, with the remedy") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("dwz");
  const auto [script, part] = each_split_build();
  INFO(part);
  const TempDir dir;
  const TempDir elsewhere;
  dir.write("app.c", kInlinedSpin);
  output_of(script, dir.path());
  const Recorded session("./app", dir.path());
  Outcome report = inlined_lines(session);
  CHECK_THAT(report.out, Contains("inlined_spin"));
  CHECK_THAT(report.err, !Contains(part));

  output_of(fmt::format("mv {} {}", part, elsewhere.path()), dir.path());
  report = inlined_lines(session);
  CHECK(report.status == 0);
  CHECK_THAT(report.err, Contains(part) && Contains("is missing") && Contains("--image-path"));

  output_of("cp /bin/true " + part, dir.path());
  CHECK_THAT(inlined_lines(session).err, Contains(part) && Contains("of another build"));

  // Nothing may wait for a writer here, not even libdw.
  output_of(fmt::format("rm {0} && mkfifo {0}", part), dir.path());
  report = inlined_lines(session, "--image-path=" + elsewhere.path());
  CHECK_THAT(report.out, Contains("inlined_spin"));
  CHECK_THAT(report.err, !Contains(part));
  CHECK_THAT(inlined_lines(session).err, Contains(part));
}

TEST_CASE("a section that was removed from the debug information is reported") {
  NEEDS_ROOT();
  const std::string section = GENERATE(".debug_str", ".debug_line", ".debug_abbrev");
  INFO(section);
  const TempDir dir;
  dir.write("app.c", kInlinedSpin);
  output_of("gcc -O2 -g app.c -o app && objcopy -R " + section + " app", dir.path());
  const Outcome report = inlined_lines(Recorded("./app", dir.path()));
  CHECK_THAT(report.out, Contains("main"));
  CHECK_THAT(report.err, Contains("damaged or was removed"));
}

TEST_CASE("root reads and archives a part only if the binary's owner could") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("dwz");
  const auto [script, part] = each_split_build();
  INFO(part);
  const TempDir dir;
  dir.write("app.c", kInlinedSpin);
  output_of(fmt::format("{0} && chown 65534 app && mkdir -m 700 private && mv {1} private && "
                        "ln -s private/{1} {1}",
                        script, part),
            dir.path());
  const Recorded session("./app", dir.path());
  const auto is_archived = [&, name = part](const std::string& archive) {
    output_of(session.command("oparchive", "-o " + archive), dir.path());
    return !output_of(fmt::format("find {} -type f -exec cmp -s private/{} {{}} ';' -print",
                                  archive, name),
                      dir.path())
                .empty();
  };
  const Outcome report = inlined_lines(session);
  CHECK_THAT(report.out, !Contains("inlined_spin"));
  CHECK_THAT(report.err, Contains(part) && Contains("not open to the binary's owner"));
  CHECK_FALSE(is_archived("refused"));
  CHECK_THAT(inlined_lines(session, "--image-path=" + dir / "private").out,
             Contains("inlined_spin"));

  output_of("chown -R 65534 private", dir.path());
  CHECK_THAT(inlined_lines(session).out, Contains("inlined_spin"));
  CHECK(is_archived("allowed"));
}

TEST_CASE("a function's name selects its cold part, and the code that it was folded into") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("ld.lld");
  const TempDir dir;
  dir.write("app.cpp", R"(
    #include <ctime>
    #define SPIN for (int i = 0; i < 1000000; ++i) sink = i;
    #define APART __attribute__((noipa))
    volatile int sink;
    APART __attribute__((cold)) void rare() { sink = 0; }
    APART void work(int odd) { SPIN if (odd) { rare(); SPIN rare(); } }
    APART void first() { SPIN }
    APART void second() { SPIN }
    int main() { while (clock() < CLOCKS_PER_SEC / 2) work(1), second(); })");
  output_of(
      "g++ -O2 -freorder-blocks-and-partition -ffunction-sections -fuse-ld=lld -Wl,--icf=all "
      "app.cpp -o app",
      dir.path());
  const Recorded session("./app", dir.path());
  for (const char* command : {"opreport -l", "opannotate -a"}) {
    INFO(command);
    const auto listing = [&](const std::string& name) {
      return output_of(session.command(command, "-i " + quote(name)));
    };
    CHECK_THAT(listing("work(int)"), Contains("work(int) [clone .cold]") && !Contains("second()"));
    CHECK_THAT(listing("second"), Contains("first() | second()") && !Contains("[clone .cold]"));
  }
}

}  // namespace
}  // namespace oprof::test
