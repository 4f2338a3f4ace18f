#include "libop/base/text.h"
#include "tests/e2e/annotate/placed_samples.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// Unaligned, so that functions meet in the middle of a bin.
constexpr const char* kPackedSource = R"(
  volatile int sink;
  void _text(void) {}
  void one(void) { sink = 1; }
  void two(void) { sink += 2; }
  void three(void) { sink = 3; two(); }
  static void part(void) __asm__("one.cold");
  static void part(void) { sink = 4; }
  static void clone(void) __asm__("four.isra.0");
  static void clone(void) { sink = 5; two(); }
  int main(void) { clone(); one(); three(); part(); return 0; }
)";

struct FlatRow {
  double percent = 0;
  double seconds = 0;
  double calls = 0;
};

struct GprofRun {
  explicit GprofRun(const std::string& flags = "", const std::string& compiler = "gcc") {
    dir.write("packed.c", kPackedSource);
    output_of(compiler + " -O0 packed.c -o packed " + flags, dir.path());
    functions = functions_by_nm(program);
  }

  [[nodiscard]] std::uint64_t first(const char* name) const { return functions.at(name).start; }
  [[nodiscard]] std::uint64_t last(const char* name, std::uint64_t width = 1) const {
    return first(name) + functions.at(name).size - width;
  }

  TempDir dir;
  std::string program = dir / "packed";
  std::map<std::string, Extent> functions;
};

std::map<std::string, FlatRow> flat_profile(const TestSession& session, const std::string& ours,
                                            const std::string& theirs,
                                            const std::string& gprof = "gprof") {
  const TempDir dir;
  const std::string text = output_of(
      session.command("opgprof", ours) + " && " + gprof + " -b -p " + theirs + " gmon.out",
      dir.path());
  std::map<std::string, FlatRow> rows;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    const auto number = [&](std::size_t at) { return parse_decimal(words[at]).value_or(-1); };
    if (words.size() < 4 || number(0) < 0) continue;
    rows[std::string(words.back())] = {number(0), number(2), words.size() > 4 ? number(3) : 0};
  }
  return rows;
}

TEST_CASE("gprof shows our shares, seconds and arcs, also past 65,535 samples at one address") {
  NEEDS_PROGRAM("gprof");
  const GprofRun run(GENERATE("-fPIE -pie", "-no-pie", "-fPIC -shared"));
  const std::uint64_t call = run.last("main", 4);
  const PlacedSamples session(run.program,
                              {{run.last("one"), 150'000, {call}},
                               {run.first("two"), 20'000, {call, run.last("three", 4)}},
                               {run.last("two"), 20'000, {call, run.last("three", 4)}},
                               {run.first("three"), 10'000, {call}}});
  std::map<std::string, FlatRow> rows = flat_profile(session, run.program, run.program);
  CHECK(rows.size() == 3);
  CHECK(rows["one"].percent == 75);
  CHECK(rows["two"].percent == 20);
  CHECK(rows["three"].percent == 5);
  CHECK(rows["one"].seconds == 150);
  CHECK(rows["two"].calls == 40'000);
  CHECK(rows["three"].calls == 50'000);
  CHECK(flat_profile(session, "-t 10", run.program)["three"].seconds == 0);
}

TEST_CASE("gprof's seconds are true at a rate that is no whole number") {
  NEEDS_PROGRAM("gprof");
  const GprofRun run;
  for (const std::uint64_t period : {700'000, 400'000'000}) {
    const PlacedSamples session(run.program, {{run.first("one"), 100'000}},
                                {.events = {{.name = "TIMER", .count = period}}});
    CHECK(flat_profile(session, "", run.program)["one"].seconds ==
          Approx(static_cast<double>(period) / 1e4).margin(0.01));
  }
}

TEST_CASE("gprof reads our files for aarch64, for 32 bits and for a vmlinux") {
  NEEDS_PROGRAM("aarch64-linux-gnu-gcc");
  SKIP_UNLESS(output_of("uname -m") == "x86_64\n", "it needs an x86 compiler");
  const auto check = [](const GprofRun& run, const Placement& placement, const char* gprof) {
    const PlacedSamples session(run.program, {{run.last("one", 4), 300}, {run.first("two"), 100}},
                                placement);
    std::map<std::string, FlatRow> rows =
        flat_profile(session, "--vmlinux=" + run.program, run.program, gprof);
    CHECK(rows["one"].percent == 75);
    CHECK(rows["two"].percent == 25);
  };
  check(GprofRun("", "aarch64-linux-gnu-gcc"), {}, "aarch64-linux-gnu-gprof");
  check(GprofRun("-m32 -nostdlib -e main"), {}, "gprof");
  check(
      GprofRun("-mcmodel=kernel -fno-pie -static -nostdlib -e main -Wl,-Ttext=0xffffffff81000000"),
      {.kernel_shift = 0x1a000000}, "gprof");
}

TEST_CASE("gprof charges a split-off part to its function, and nothing to a neighbour") {
  NEEDS_PROGRAM("gprof");
  const GprofRun packed(GENERATE("-fPIE -pie", "-no-pie"));
  const std::uint64_t call = packed.last("main", 4);
  const PlacedSamples session(packed.program,
                              {{packed.first("three"), 400},
                               {packed.first("one.cold"), 300, {packed.last("one", 4)}},
                               {packed.first("four.isra.0"), 200, {call}},
                               {packed.first("two"), 100, {call, packed.last("four.isra.0", 4)}}});
  std::map<std::string, FlatRow> rows = flat_profile(session, "", packed.program);
  CHECK(rows.size() == 3);
  CHECK(rows["three"].percent == 40);
  CHECK(rows["three"].calls == 0);
  CHECK(rows["one"].percent == 30);
  CHECK(rows["two"].percent == 10);
  CHECK(rows["two"].calls == 100);
  CHECK_THAT(
      run(session.command("opgprof", ""), packed.dir.path()).err,
      Catch::Contains("20.0%") && Catch::Contains("four") && Catch::Contains("--symbol-table"));

  rows = flat_profile(session, "-S names", "-S names " + packed.program);
  CHECK(rows["three"].percent == 40);
  CHECK(rows["one.cold"].percent == 30);
  CHECK(rows["four.isra.0"].percent == 20);
}

TEST_CASE("opgprof replaces neither the binary nor its source") {
  const GprofRun packed;
  const PlacedSamples session(packed.program, {{packed.first("one")}});
  const std::string before = output_of("cksum packed packed.c", packed.dir.path());
  for (const char* arguments : {"-o packed", "-S packed", "-o packed.c", "-S gmon.out"}) {
    CHECK(run(session.command("opgprof", arguments), packed.dir.path()).status == 1);
  }
  CHECK(output_of("cksum packed packed.c", packed.dir.path()) == before);
  CHECK(output_of(session.command("opgprof", "-o /dev/fd/1")).starts_with("gmon"));
}

TEST_CASE("opgprof, opannotate and oparchive give what is whole, name what is not, and exit 4") {
  const GprofRun packed("-g");
  const PlacedSamples session(packed.program, {{packed.first("one"), 7}},
                              {.losses = {{.cause = LossCause::kRingFull, .count = 123}}});
  output_of("for f in *; do head -c 5000 $f >$(echo $f | tr 0-8 1-9); done",
            session.path() + "/samples/current");
  for (const auto& [program, arguments] :
       {std::pair("opgprof", ""), {"opannotate", "-s >listing"}, {"oparchive", "-o a.tgz"}}) {
    const Outcome outcome = run(session.command(program, arguments), packed.dir.path());
    CHECK(outcome.status == 4);
    CHECK_THAT(outcome.err, Catch::Contains("is damaged"));
  }
  CHECK_THAT(run(session.command("opgprof", ""), packed.dir.path()).err,
             Catch::Contains("123 samples lost"));
  CHECK(read_file(packed.dir / "gmon.out").starts_with("gmon"));
  CHECK_THAT(read_file(packed.dir / "listing"), Catch::Contains("7 100.000 :  void one"));
  CHECK_THAT(output_of("opreport -l archive:a.tgz", packed.dir.path()), Catch::Contains("one"));
}

TEST_CASE("several events are refused, and the old gmon.out stays") {
  const GprofRun packed;
  Placement placement;
  placement.events.push_back({.name = "page-faults", .kind = EventKind::kSoftware, .count = 1});
  const PlacedSamples session(
      packed.program, {{packed.first("one"), 5}, {.address = packed.first("two"), .event = 1}},
      placement);
  packed.dir.write("gmon.out", "old");
  const Outcome refused = run(session.command("opgprof", ""), packed.dir.path());
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains("event:page-faults"));
  CHECK(read_file(packed.dir / "gmon.out") == "old");
  output_of(session.command("opgprof", "event:page-faults"), packed.dir.path());
  CHECK_THAT(read_file(packed.dir / "gmon.out"),
             Catch::StartsWith("gmon") && Catch::Contains("samples"));
}

TEST_CASE("gprof's percentages for a recorded run are opreport's") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("gprof");
  const TempDir dir;
  const std::string program = build_workload(dir, "shares.c");
  const Recorded session("-g " + program + " 0.5");
  const Folded ours = session.folded("-x " + program);
  std::map<std::string, FlatRow> rows = flat_profile(session, program, program);
  for (const char* name : {"heavy", "medium", "light"}) {
    const auto samples = static_cast<double>(ours.self(name));
    CHECK(rows[name].percent == Approx(100 * samples / ours.total()).margin(0.5));
    CHECK(rows[name].seconds == Approx(samples / 997).margin(0.011));
  }
}

}  // namespace
}  // namespace oprof::test
