// Of a large binary that is not a fresh build, a session keeps only what its reports need.
#include "libop/base/files.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/go_workload.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// The fillers have unwind entries: under a sanitizer, following their bytes as instructions would
// take about as long as one file may.
constexpr const char* kBulkySource = R"(volatile long sink;
#define FILLER(name) asm(".text\n" #name ": .cfi_startproc\n.incbin \"noise\"\n.cfi_endproc\n" \
                         ".type " #name ",@function\n.size " #name ", .-" #name)
FILLER(before);
void first(void) {
  for (long i = 0; i < 50000000; i++) sink += i;
}
FILLER(between);
void second(void) {
  for (long i = 0; i < 50000000; i++) sink ^= i;
}
FILLER(after);
void library_routine(void);
void caller(void) { library_routine(); }
FILLER(last);
int main(int argc, char** argv) { argc == 1 ? first() : argc == 2 ? second() : caller(); }
#line 1 "/usr/include/library.h"
void library_routine(void) {
  for (long i = 0; i < 50000000; i++) sink -= i;
}
)";

struct BulkyProgram : TempDir {
  BulkyProgram() {
    write("bulky.c", kBulkySource);
    output_of("head -c 1M /dev/urandom >noise; gcc -g bulky.c -o bulky; touch -d 2020-01-01 bulky",
              path());
  }

  // Without the lines that tell where it was read from.
  [[nodiscard]] std::string listings(const std::string& of, const std::string& function) const {
    return output_of("for view in --source --assembly '--source --assembly'; do opannotate " + of +
                         " $view --include-symbols=" + function +
                         " image:bulky | grep -v '^ [*]'; done",
                     path());
  }
};

TEST_CASE("sampled functions keep their source and assembly when a large binary goes") {
  NEEDS_ROOT();
  const BulkyProgram work;
  output_of("operf -g --session-dir=s ./bulky", work.path());
  CHECK(std::stoi(output_of("wc -c <s/images/$(sha256sum <bulky | cut -c-64).zst", work.path())) <
        20'000);
  const std::string truth = work.listings("--session-dir=s", "first");
  REQUIRE_THAT(truth, Catch::Contains("sink += i") && Catch::Contains("ret"));

  const std::string change =
      GENERATE("rm bulky", "gcc -O2 bulky.c -o bulky", "cat /bin/true >bulky");
  INFO(change);
  output_of(change, work.path());
  CHECK(work.listings("--session-dir=s", "first") == truth);
  output_of("oparchive --session-dir=s -o a.tar.zst; rm -r s", work.path());
  CHECK(work.listings("archive:a.tar.zst", "first") == truth);
}

TEST_CASE("so does a caller that a library's samples are credited to") {
  NEEDS_ROOT();
  const BulkyProgram work;
  output_of("operf -g --session-dir=s ./bulky 2 3", work.path());
  const std::string listing =
      "opannotate --session-dir=s --own-code -a --include-symbols=caller | grep -v '^ [*]'";
  const std::string truth = output_of(listing, work.path());
  REQUIRE_THAT(truth, Catch::Contains("<library_routine>"));
  CHECK(output_of("rm bulky; " + listing, work.path()) == truth);
}

TEST_CASE("calls of sampled functions keep their names when the symbols are too many to keep") {
  NEEDS_ROOT();
  const BulkyProgram work;
  output_of(R"(od -An -tx8 -w32 noise | tr -d ' ' | sed 's/.*/char c&;/' >many.c
               gcc -c many.c; gcc -g bulky.c many.o -o bulky; touch -d 2020-01-01 bulky
               operf -g --session-dir=s ./bulky 2 3; sha256sum <bulky | cut -c-64 >id; rm bulky)",
            work.path());
  CHECK(std::stoi(output_of("wc -c <s/images/$(cat id).zst", work.path())) < 20'000);
  const std::string listing = "opannotate --session-dir=s -a --include-symbols=";
  CHECK_THAT(output_of(listing + "library_routine", work.path()),
             Catch::Contains("<library_routine+0x"));
  CHECK_THAT(output_of(listing + "caller --own-code", work.path()),
             Catch::Contains("<library_routine>"));
}

TEST_CASE("a copy gains the functions of later runs, and of imported archives") {
  NEEDS_ROOT();
  const BulkyProgram work;
  output_of("operf --session-dir=s ./bulky", work.path());
  output_of(GENERATE("operf --session-dir=s --append ./bulky 2; rm bulky",
                     "operf --session-dir=t ./bulky 2; rm bulky; "
                     "oparchive --session-dir=t -o a.tar.zst; opimport --session-dir=s a.tar.zst"),
            work.path());
  CHECK_THAT(work.listings("--session-dir=s", "first"), Catch::Contains("ret"));
  CHECK_THAT(work.listings("--session-dir=s", "second"), Catch::Contains("ret"));
}

TEST_CASE("of much debug information, a copy gains that of each sampled function's unit") {
  NEEDS_ROOT();
  const BulkyProgram work;
  work.write("third.c",
             "extern volatile long sink;\n"
             "__attribute__((constructor)) void third(int argc) {\n"
             "  for (long i = 0; argc == 4 && i < 50000000; i++) sink |= i;\n}\n");
  output_of(R"(od -An -tx8 -w32 noise | tr -d ' ' | sed 's/.*/typedef int t&;/' >unsampled.c
               gcc -g -fno-eliminate-unused-debug-types bulky.c unsampled.c third.c -o bulky
               touch -d 2020-01-01 bulky)",
            work.path());
  const std::string copy = "s/images/$(sha256sum <bulky | cut -c-64).zst";
  output_of("operf --session-dir=s ./bulky; operf --session-dir=s --append ./bulky 2 3 4",
            work.path());
  CHECK(std::stoi(output_of("wc -c <" + copy, work.path())) < 20'000);
  const std::string truth = work.listings("--session-dir=s", "first,third");
  REQUIRE_THAT(truth, Catch::Contains("sink += i") && Catch::Contains("sink |= i"));

  output_of("rm bulky; oparchive --session-dir=s -o a.tar.zst", work.path());
  CHECK(work.listings("--session-dir=s", "first,third") == truth);
  CHECK(work.listings("archive:a.tar.zst", "first,third") == truth);
}

TEST_CASE("of a Go program, stripped or not, a copy has only the sampled functions' lines") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  const TempDir work;
  build_go_workload(work / "app", "CGO_ENABLED=0", GENERATE("", "-ldflags='-s -w'"));
  output_of("touch -d 2020-01-01 app; operf -g --session-dir=s ./app", work.path());
  // Its DWARF alone, compressed, is over 300 KB.
  CHECK(std::stoi(output_of("wc -c <s/images/$(sha256sum <app | cut -c-64).zst", work.path())) <
        200'000);
  const auto listings = [&](const std::string& of) {
    return output_of("opannotate --source image:app " + of + " | grep -v '^ [*]'; " +
                         "opreport --inline --lines --no-header image:app " + of,
                     work.path());
  };
  const std::string truth = listings("--session-dir=s");
  REQUIRE_THAT(truth, Catch::Contains("func onSystemStack() {") && Catch::Contains("stack.go:"));

  output_of("rm app; oparchive --session-dir=s -o a.tar.zst", work.path());
  CHECK(listings("--session-dir=s") == truth);
  CHECK(listings("archive:a.tar.zst") == truth);
}

TEST_CASE("code that a damaged copy lacks is not made up") {
  NEEDS_ROOT();
  const BulkyProgram work;
  output_of(
      "operf --session-dir=s ./bulky; operf --session-dir=s --append ./bulky 2; "
      "truncate -s -5 s/images/$(sha256sum <bulky | cut -c-64).zst; rm bulky",
      work.path());
  CHECK_THAT(work.listings("--session-dir=s", "first"), Catch::Contains("ret"));
  const Outcome lacking =
      run("opannotate --session-dir=s -a --include-symbols=second", work.path());
  CHECK_THAT(lacking.err, Catch::Contains("what was kept of it lacks the code"));
  CHECK_THAT(lacking.out, !Catch::Contains("(%rax)"));
}

}  // namespace
}  // namespace oprof::test
