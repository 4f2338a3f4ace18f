#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/engines/exact_program.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// Also checks that parts of the file are refused, and that it counts once.
void import_whole(const ExactProgram& exact, const std::string& file) {
  INFO(file);
  const std::string import = "opimport --session-dir=oprofile_data ";
  exact.out("rm -rf oprofile_data");
  for (const char* size : {"-5", "-20"}) {
    const Outcome cut = exact.run(fmt::format("head -c {} {} >cut && {}cut", size, file, import));
    INFO(size << ": " << cut.err);
    CHECK(cut.status == 1);
    CHECK_FALSE(path_exists(exact.directory / "oprofile_data"));
  }
  exact.out(import + file);
  CHECK_THAT(exact.run(import + file).err, Catch::Contains("nothing added"));
}

TEST_CASE("callgrind's and cachegrind's files give their own totals") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  const auto check_totals = [&](const char* key) {
    const auto stated = [&](const char* sum) {
      return exact.number(std::string("awk '/^") + key + "/ { print " + sum + " }' out");
    };
    CHECK(exact.total("SIM_INSTRUCTIONS") == stated("$2"));
    CHECK(exact.total("SIM_L1D_MISSES") == stated(*key == 't' ? "$6 + $7" : "$6 + $9"));
    CHECK(exact.total("SIM_LL_MISSES") == stated(*key == 't' ? "$8 + $9 + $10" : "$4 + $7 + $10"));
    const nlohmann::json lines = exact.json("--lines event:SIM_INSTRUCTIONS -i spin");
    CHECK(row_with(lines, "line", exact.line_marked("SPIN"))["weight"] == 2000);
  };
  const std::string valgrind = "valgrind --cache-sim=yes --LL=1048576,8,64 --tool=";
  const std::string command = " ./exact spin spin rows-small columns-small";
  for (const char* options : {"", " --dump-instr=yes"}) {
    exact.out(fmt::format("{}callgrind --callgrind-out-file=out{}{}", valgrind, options, command));
    import_whole(exact, "out");
    check_totals("totals:");
    // walk's misses are split between its callers by what their calls cost.
    const Folded misses = exact.folded("event:SIM_L1D_MISSES");
    CHECK(misses.through("by_columns") == Approx(256 * 256).epsilon(0.01));
    CHECK(misses.through("by_rows") == Approx(256 * 16).epsilon(0.01));
  }
  CHECK_THAT(exact.out("opannotate --assembly -i spin"), Catch::Contains("2000"));

  exact.out(valgrind + "cachegrind --cachegrind-out-file=out" + command);
  import_whole(exact, "out");
  check_totals("summary:");
}

TEST_CASE("massif's peak and last snapshot become the heap's levels") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  exact.out("valgrind --tool=massif --massif-out-file=out ./exact leak overrun");
  import_whole(exact, "out");
  CHECK(exact.total("HEAP_PEAK") == 348);
  CHECK(exact.total("HEAP_LIVE") == 308);
  CHECK(exact.folded("event:HEAP_PEAK").self("leak") == 300);
  CHECK(exact.folded("event:HEAP_PEAK").through("overrun") == 40);
}

TEST_CASE("gcov's JSON and lcov's tracefiles keep their lines") {
  const ExactProgram exact("-O0 --coverage");
  exact.out("./exact spin && gcov --json-format exact.gcda");
  import_whole(exact, "exact.gcov.json.gz");
  CHECK(row_with(exact.json("--lines"), "line", exact.line_marked("SPIN"))["weight"] == 1000);
  CHECK(row_with(exact.json("--lines -t 0"), "line", exact.line_marked("NEVER"))["weight"] == 0);

  // Each way in which lcov's releases name functions, and one file in two tests.
  exact.directory.write("all.info",
                        "TN:a\r\nSF:/src/a.c\r\nFN:1,first\r\nFN:5,7,second\r\nFNDA:4,first\r\n"
                        "DA:1,4\r\nDA:2,0\r\nDA:6,9,checksum\r\nend_of_record\r\n"
                        "SF:/src/b.c\nFNL:0,3,4\nFNA:0,0,third\nDA:3,0\nend_of_record\n"
                        "TN:b\nSF:/src/a.c\nFN:1,first\nDA:1,1\nend_of_record\n");
  import_whole(exact, "all.info");
  CHECK(exact.out("opreport --coverage --format=csv") ==
        "kind,file,symbol,line,lines,covered,percent,executions\n"
        "file,/src/a.c,,,3,2,66.666667,14\n"
        "function,/src/a.c,first,1,2,1,50,5\n"
        "function,/src/a.c,second,6,1,1,100,9\n"
        "file,/src/b.c,,,1,0,0,0\n"
        "function,/src/b.c,third,3,1,0,0,0\n");
}

TEST_CASE("a gmon.out gives gprof's time and calls") {
  NEEDS_PROGRAM("gprof");
  const ExactProgram exact("-O0 -pg");
  exact.out("./exact spin spin spin columns columns columns rows && gprof -bp exact >flat");
  import_whole(exact, "gmon.out");
  const double seconds =
      std::stod(exact.out("awk '$1 ~ /^[0-9]/ { s = $2 } END { print s }' flat"));
  CHECK(static_cast<double>(exact.total("TIMER")) / 1e9 == Approx(seconds));
  CHECK(exact.folded("event:CALLS").self("walk") == exact.number("awk '/walk/ { print $4 }' flat"));
  CHECK(exact.folded("event:CALLS").self("spin") == 3);

  exact.out("mkdir away && cp gmon.out away");
  CHECK_THAT(exact.run("cd away && opimport --session-dir=s gmon.out").err,
             Catch::Contains("--executable"));
  CHECK(exact.run("cd away && opimport --session-dir=s --executable=/bin/sh gmon.out").status == 1);
  CHECK(exact.run("cd away && opimport --session-dir=s --executable=../exact gmon.out").status ==
        0);
}

TEST_CASE("Go's heap profile gives the heap's events") {
  const ExactProgram exact;
  // Go 1.19 wrote it, for a program that keeps 10 blocks of 1 MiB and drops 5.
  exact.out("cp " + source_path("tests/fixtures/go-heap.pb") + " . && gzip -k go-heap.pb");
  for (const char* file : {"go-heap.pb.gz", "go-heap.pb"}) {
    import_whole(exact, file);
    const nlohmann::json kept = row_with(exact.json("-l event:HEAP_LIVE"), "symbol", "main.keep");
    CHECK(kept["weight"] == 10 << 20);
    CHECK(kept["samples"] == 10);
    CHECK(exact.folded("event:HEAP_ALLOCATED").self("main.drop") == 5 << 20);
    CHECK(exact.folded("event:HEAP_LIVE").self("main.drop") == 0);
  }
}

TEST_CASE("folded stacks come back as they went in, also by way of our exports") {
  const ExactProgram exact;
  const std::string stacks = "main;parse a line;read_[k] 12\nmain;work 30\n";
  exact.directory.write("in", "\xef\xbb\xbf# one\r\nmain;work 10\r\n\r\n" + stacks);
  exact.out("opimport --session-dir=oprofile_data in");
  for (const char* format : {"pprof", "callgrind", "folded"}) {
    INFO(format);
    exact.out(std::string("rm -rf s; opreport --format=") + format +
              " | opimport --session-dir=s -");
    const Folded again = exact.folded("--session-dir=s");
    CHECK(again.through("main") == 52);
    CHECK(again.through("parse a line") == 12);
    CHECK(again.self("work") == 40);
  }
  CHECK(exact.folded("").self("read_[k]") == 12);

  for (const char* text : {"a;b 1\na;c", "a;b 1.5\n", "a;b -1\n", "a;b 1 2\na 3 4\n", "Dear Sir,\n",
                           "{\"rows\": []}\n", "a 9223372036854775807\nb 1\n"}) {
    INFO(text);
    exact.directory.write("bad", text);
    const Outcome outcome = exact.run("opimport --session-dir=oprofile_data bad");
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Catch::Contains("bad"));
  }
  CHECK(exact.total("SAMPLES") == 52);
}

}  // namespace
}  // namespace oprof::test
