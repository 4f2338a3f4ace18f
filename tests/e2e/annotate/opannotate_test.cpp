#include <fmt/format.h>

#include "libop/base/text.h"
#include "tests/e2e/annotate/placed_samples.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

using Catch::Contains;

constexpr const char* kMixHeader = R"(extern volatile long sink;
static inline __attribute__((always_inline)) void mix(long i) {
  sink += i;
}
)";
constexpr const char* kDemoSource = R"(#include "mix.h"
volatile long sink;
void _text(void) {}
void heavy(long n) {
  sink = n;
  mix(n);
}
int main(void) {
  heavy(7);
  return 0;
}
)";

// A program with 30 samples on demo.c:5, 60 in mix() as inlined on line 6, and 10 on line 9.
struct Demo {
  explicit Demo(const std::string& flags = "-g", const std::string& tools = "") {
    dir.write("src/mix.h", kMixHeader);
    dir.write("src/demo.c", kDemoSource);
    output_of(tools + "gcc -O0 src/demo.c -o demo " + flags, dir.path());
    output_of(tools + "gcc -O0 -g src/demo.c -o truth", dir.path());
    for (const auto& [line, count] :
         {std::pair("demo.c:5", 30U), {"mix.h:3", 60U}, {"demo.c:9", 10U}}) {
      // objdump -l puts each line's name before its first instruction.
      const std::string address = output_of(
          fmt::format("{}objdump -dl truth | grep -A1 '/{}$' | sed -n '2s/:.*//p'", tools, line),
          dir.path());
      samples.push_back({parse_unsigned(trim(address), 16).value_or(0), count});
    }
  }

  [[nodiscard]] std::string program() const { return dir / "demo"; }

  TempDir dir;
  std::vector<Placed> samples;
};

Outcome annotate(const TestSession& session, const std::string& arguments) {
  return run(session.command("opannotate", arguments));
}

TEST_CASE("source lines carry their samples, and a call site the total of what it inlines") {
  const Demo demo;
  const Outcome listing = annotate(PlacedSamples(demo.program(), demo.samples), "--source demo");
  REQUIRE(listing.status == 0);
  CHECK(listing.out.starts_with("/* \n * Command line: opannotate --session-dir="));
  CHECK_THAT(listing.out, Contains(" * Output annotated source file with samples\n"
                                   " * Output all files\n * \n * CPU: "));
  CHECK(listing.out.substr(listing.out.find(" */\n") + 4) == fmt::format(R"(/* 
 * Total samples for file : "{0}/src/mix.h"
 * 
 *     60 60.0000
 */


               :extern volatile long sink;
               :static inline __attribute__((always_inline)) void mix(long i) {{
    60 60.0000 :  sink += i;
               :}}
/* 
 * Total samples for file : "{0}/src/demo.c"
 * 
 *     40 40.0000
 */


               :#include "mix.h"
               :volatile long sink;
               :void _text(void) {{}}
               :void heavy(long n) {{ /* heavy total:     90 90.0000 */
    30 30.0000 :  sink = n;
               :  mix(n); /* inlined mix total:     60 60.0000 */
               :}}
               :int main(void) {{ /* main total:     10 10.0000 */
    10 10.0000 :  heavy(7);
               :  return 0;
               :}}
)",
                                                                         demo.dir.path()));
}

TEST_CASE("filters, context and colour narrow a listing") {
  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples);
  CHECK_THAT(annotate(session, "-s --exclude-file='*.h'").out, !Contains("sink += i"));
  CHECK_THAT(annotate(session, "-s --include-file=src -t 70%").out,
             !Contains("sink += i") && Contains("sink = n"));
  CHECK_THAT(annotate(session, "-s -i main").out, Contains("    10 100.000 :  heavy(7);"));
  CHECK_THAT(annotate(session, "-a -e main").out, !Contains("<main>:") && Contains("<heavy>:"));
  CHECK_THAT(annotate(session, "-a -t 50").out, !Contains("<main>:") && Contains("<heavy>:"));
  CHECK_THAT(annotate(session, "-s --context=0").out,
             Contains("               :/* ... lines 1-2 */\n"
                      "    60 60.0000 :  sink += i;\n"
                      "               :/* ... line 4 */\n"));
  CHECK_THAT(annotate(session, "-s --color=always").out,
             Contains("\n\033[1;31m    60 60.0000 :  sink += i;\033[0m\n               :}"));

  for (const auto& [arguments, complaint] :
       {std::pair("", "give --source, --assembly or both"),
        {"-a -o out", "--output-dir is for source files"},
        {"-s -b /src", "add --search-dirs"},
        {"-s -i haevy", "did you mean heavy"},
        {"-s -t 101", "from 0 to 100"},
        {"-s --include-file=nothing", "were left out"},
        {"-s -m lib", "cannot merge"},
        {"-a --objdump-params=--frobnicate", "does not take --frobnicate"}}) {
    const Outcome refused = annotate(session, arguments);
    CHECK(refused.status == 1);
    CHECK(refused.out.empty());
    CHECK_THAT(refused.err, Contains(complaint));
  }
}

TEST_CASE("events, or else separated threads, get a column each") {
  Demo demo;
  demo.samples[2].event = 1;
  Placement two_events;
  two_events.events.push_back({.name = "page-faults", .kind = EventKind::kSoftware, .count = 1});
  CHECK_THAT(annotate(PlacedSamples(demo.program(), demo.samples, two_events), "-s").out,
             Contains("\n    30 33.3333       0       0 :  sink = n;\n") &&
                 Contains("\n     0       0      10 100.000 :  heavy(7);\n") &&
                 Contains("\n                               :  return 0;\n"));

  demo.samples[2] = {.address = demo.samples[2].address, .samples = 10, .tid = 101};
  const PlacedSamples threads(demo.program(), demo.samples, {.separation = {.thread = true}});
  CHECK_THAT(annotate(threads, "-s").out,
             Contains(" * Processes with a thread ID of 101\n") &&
                 Contains("\n     0       0      10 100.000 :  heavy"));
  CHECK_THAT(annotate(threads, "-s -m tid").out, Contains("\n    10 10.0000 :  heavy"));
}

void check_assembly(const std::string& tools) {
  const Demo demo("-g", tools);
  const PlacedSamples session(demo.program(), demo.samples);
  const std::string listing = annotate(session, "--assembly").out;
  CHECK_THAT(listing, Contains("               :" + demo.program() + ":     file format elf64-") &&
                          Contains("               :Disassembly of section .text:\n"));
  CHECK_THAT(listing, Contains(fmt::format("\n{:016x} <heavy>: /* heavy total:     90 90.0000 */\n",
                                           functions_by_nm(demo.program()).at("heavy").start)));
  CHECK_THAT(listing,
             Contains(fmt::format("\n    60 60.0000 :{:>8x}:\t", demo.samples[1].address)));
  const std::string instructions =
      "| grep -P '^[^<]* [0-9a-f]+:\\t' | cut -f2- | sed 's/\\s*\\/\\/.*//'";
  CHECK(output_of(session.command("opannotate", "-a -i main") + instructions) ==
        output_of(tools + "objdump --no-show-raw-insn --disassemble=main " + demo.program() +
                  instructions));
  CHECK_THAT(annotate(session, "-sa").out,
             Contains("               :  sink += i; /* mix.h:3, inlined at demo.c:6 */\n"
                      "    60 60.0000 :"));
}

TEST_CASE("an instruction that is shown out of context keeps its source line") {
  const Demo demo;
  // Past the first instruction of line 5.
  const PlacedSamples session(demo.program(), {{demo.samples[0].address + 4, 10}});
  CHECK_THAT(annotate(session, "-sa --context=0").out,
             Contains(":\t...\n               :  sink = n; /* demo.c:5 */\n    10 100.000 :"));
}

TEST_CASE("assembly is objdump's, behind the margin") { check_assembly(""); }

TEST_CASE("an aarch64 program is annotated on any host") {
  NEEDS_PROGRAM("aarch64-linux-gnu-gcc");
  check_assembly("aarch64-linux-gnu-");
}

TEST_CASE("x86 comes in Intel syntax by either option") {
  SKIP_UNLESS(output_of("uname -m") == "x86_64\n", "it needs an x86 compiler");
  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples);
  CHECK_THAT(annotate(session, "-a").out, Contains("mov    %rsp,%rbp") && Contains("<sink>"));
  CHECK_THAT(annotate(session, "-a --syntax=intel").out, Contains("mov    rbp,rsp"));
  CHECK_THAT(annotate(session, "-a --objdump-params='-M intel --show-raw-insn'").out,
             Contains("48 89 e5             \tmov    rbp,rsp"));
}

TEST_CASE("after a rebuild the version that ran is annotated, with a warning") {
  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples);
  const Outcome before = annotate(session, "-sa");
  CHECK_THAT(before.err, !Contains("newer"));
  output_of("touch -d '1 minute' src/demo.c && gcc -O2 -g src/demo.c -o demo", demo.dir.path());
  const Outcome after = annotate(session, "-sa");
  CHECK(after.out == before.out);
  CHECK_THAT(after.err, Contains("demo.c is newer than"));

  remove_tree(session.path() + "/images");
  const Outcome lost = annotate(session, "-a");
  CHECK(lost.status == 1);
  CHECK_THAT(lost.err, Contains("has changed") && Contains("--image-path"));
}

TEST_CASE("a source that was edited and given an old time is not taken for current") {
  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples);
  const TempDir out;
  // File times advance by the kernel's tick.
  output_of(
      "cp -a src old && sleep 0.05 && sed -i '1i // new' src/demo.c && "
      "touch -r old/demo.c src/demo.c",
      demo.dir.path());
  const Outcome edited = annotate(session, "-s");
  CHECK_THAT(edited.err, Contains("demo.c was replaced or changed") && !Contains("mix.h"));
  CHECK_THAT(edited.out, Contains("/* Warning: this file was replaced or changed"));
  CHECK_THAT(annotate(session, "-s -b " + demo.dir / "src" + " -d " + demo.dir / "old").err,
             !Contains("may have moved"));

  CHECK_THAT(run(session.command("oparchive", "--sources -o a.tgz"), out.path()).err,
             Contains("demo.c was replaced or changed"));
  CHECK_THAT(run("opannotate -s archive:a.tgz", out.path()).err,
             Contains("demo.c was changed between") && !Contains("mix.h"));
}

TEST_CASE("a source's checksum, where the compiler recorded one, decides over its times") {
  NEEDS_PROGRAM("clang");
  const TempDir dir;
  dir.write("one.c", "int main(void) {\n  return 0;\n}\n");
  output_of("clang -gdwarf-5 one.c -o one && touch -d '1 minute' one.c", dir.path());
  const PlacedSamples session(dir / "one", {{functions_by_nm(dir / "one").at("main").start}});
  CHECK_THAT(annotate(session, "-s").err, !Contains("may have moved"));

  output_of(
      "mkdir old new && cp one.c old && sed -i '1i // new' one.c && cp one.c new && "
      "touch -d 2001-01-01 new/one.c",
      dir.path());
  CHECK_THAT(annotate(session, "-s -d " + dir / "new").err,
             Contains("is not the text that was compiled"));
  const Outcome right = annotate(session, "-s -d " + dir / "old");
  CHECK_THAT(right.err, !Contains("may have moved"));
  CHECK_THAT(right.out, !Contains("// new"));
}

TEST_CASE("missing debug information and moved source get their remedies") {
  const Demo bare("");
  const Outcome no_lines = annotate(PlacedSamples(bare.program(), bare.samples), "-s");
  CHECK(no_lines.status == 1);
  CHECK_THAT(no_lines.err, Contains("compile it with -g"));

  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples);
  output_of("mv src moved", demo.dir.path());
  const Outcome no_source = annotate(session, "-s");
  CHECK(no_source.status == 1);
  CHECK_THAT(no_source.err, Contains("mix.h could not be read") && Contains("--search-dirs"));
  for (const std::string& base : {std::string(), " -b " + demo.dir / "src"}) {
    CHECK_THAT(annotate(session, "-s -d " + demo.dir / "moved" + base).out,
               Contains("60.0000 :  sink += i;"));
  }
}

TEST_CASE("opannotate --output-dir keeps line numbers, and writes nowhere else") {
  const Demo demo;
  const TempDir out;
  const PlacedSamples session(demo.program(), demo.samples);
  REQUIRE(annotate(session, "-s -o " + out / "new").status == 0);
  const std::string copy = read_file(out / "new" + demo.dir / "src/demo.c");
  CHECK(split(copy, '\n').at(4) == "    30 30.0000 :  sink = n;");
  CHECK(copy.find("Total samples for file") < copy.find("Command line:"));

  const std::string top(split(demo.dir.path(), '/').at(1));
  output_of(fmt::format("mkdir linked elsewhere && ln -s ../elsewhere linked/{}", top), out.path());
  CHECK(annotate(session, "-s -o " + out / "linked").status == 1);
  CHECK(list_directory(out / "elsewhere").empty());

  const Demo climbing("-g -fdebug-prefix-map=$PWD=../..");
  const PlacedSamples upwards(climbing.program(), climbing.samples);
  REQUIRE(annotate(upwards, "-s -d " + climbing.dir.path() + " -o " + out / "a/b").status == 0);
  CHECK(path_exists(out / "a/b/__/__/src/demo.c"));
  CHECK_FALSE(path_exists(out / "src"));

  const Demo relative("-g -fdebug-prefix-map=$PWD=.");
  CHECK_THAT(
      annotate(PlacedSamples(relative.program(), relative.samples), "-s -o " + relative.dir.path())
          .err,
      Contains("would overwrite the source file"));
  CHECK(read_file(relative.dir / "src/mix.h") == kMixHeader);
}

TEST_CASE("opannotate --output-dir replaces its own untouched files, and no others") {
  const Demo demo;
  const TempDir out;
  const PlacedSamples session(demo.program(), demo.samples);
  const std::string header = out.path() + demo.dir / "src/mix.h";
  const std::string main = out.path() + demo.dir / "src/demo.c";
  REQUIRE(annotate(session, "-s -o " + out.path()).status == 0);
  REQUIRE(annotate(session, "-s -o " + out.path()).status == 0);

  output_of("rm " + header + " && " +
            GENERATE("sed -i '1s/$/ edited/' ", "echo '// note' >>", "echo 'int mine;' >") + main);
  const std::string edited = read_file(main);
  const Outcome refused = annotate(session, "-s -o " + out.path());
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains(main));
  CHECK(read_file(main) == edited);
  CHECK_FALSE(path_exists(header));
}

TEST_CASE("opannotate expands a tilde, and its files are as private as their sources") {
  const Demo demo;
  const TempDir home;
  const PlacedSamples session(demo.program(), demo.samples);
  const std::string modes = "umask 022; HOME=$PWD " +
                            session.command("opannotate", "-s --output-dir=~/x") + " && cd x" +
                            demo.dir / "src" + " && stat -c %a demo.c mix.h";
  output_of(fmt::format("chmod -R a+rX {0}/.. {1} && chmod 600 {1}/src/mix.h", session.path(),
                        demo.dir.path()));
  CHECK(output_of(modes, home.path()) == "644\n600\n");
  output_of("chmod 700 " + session.path());
  CHECK(output_of(modes, home.path()) == "600\n600\n");
}

TEST_CASE("source text cannot drive the terminal") {
  const Demo demo;
  demo.dir.write("src/mix.h", "one\r\ntwo\n\tthree \033[2J\n");
  CHECK_THAT(annotate(PlacedSamples(demo.program(), demo.samples), "-s").out,
             Contains(":one\n") && Contains("60.0000 :\tthree \\x1b[2J\n"));
}

TEST_CASE("code in no function is listed from its samples") {
  Demo demo;
  demo.samples.resize(2);
  output_of("strip demo", demo.dir.path());
  CHECK_THAT(annotate(PlacedSamples(demo.program(), demo.samples), "-a").out,
             Contains("<[demo]>: /* [demo] total:     90 100.000 */\n    30 33.3333 :") &&
                 Contains("\n    60 66.6667 :") && !Contains("..."));
}

TEST_CASE("the kernel is annotated given its vmlinux, wherever it was loaded") {
  const Demo demo;
  const PlacedSamples session(demo.program(), demo.samples, {.kernel_shift = 0xffffffff9a000000});
  CHECK_THAT(annotate(session, "-a").err, Contains("no vmlinux"));
  CHECK_THAT(annotate(session, "-s --vmlinux=" + demo.program()).out,
             Contains("    30 30.0000 :  sink = n;"));
  output_of("mv demo vmlinux", demo.dir.path());
  CHECK_THAT(annotate(session, "-a " + demo.dir / "vmlinux").out,
             Contains(fmt::format("    60 60.0000 :{:>8x}:\t", demo.samples[1].address)));
}

// It sleeps ten times, since a kernel may pass one switch unseen, and that wait has no stack.
void build_caller(const TempDir& dir) {
  dir.write("calls.c", R"(#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  while (clock() < CLOCKS_PER_SEC / 5)
    for (int i = 0; i < 20000; ++i) strtod("1.2345678901234567e-300", 0);
  for (int i = 0; i < 10; ++i) usleep(10000);
})");
  output_of("gcc -g calls.c -o calls", dir.path());
}

// The count and the percentage in the margin of the line with that text.
std::pair<double, double> margin_of(const TestSession& session, const std::string& options,
                                    const std::string& text) {
  const std::string row =
      output_of(session.command("opannotate", options) + " | grep -F " + quote(text));
  const std::vector<std::string_view> words = split_words(row);
  return {parse_decimal(words.at(0)).value_or(0), parse_decimal(words.at(1)).value_or(0)};
}

TEST_CASE("opannotate --call-sites credits time in a library to the program's call") {
  NEEDS_ROOT();
  const TempDir dir;
  build_caller(dir);
  const Recorded session("-g ./calls", dir.path());
  CHECK(margin_of(session, "-s --include-file=calls.c --call-sites", "strtod(").second > 60);
}

TEST_CASE("a wait is credited to the program's call") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir dir;
  build_caller(dir);
  const Recorded session("-g -e OFF_CPU ./calls", dir.path());
  CHECK(margin_of(session, "-s --include-file=calls.c", "usleep(").first > 50 * kMillisecond);
}

TEST_CASE("a recorded run is annotated as typed in the tutorials") {
  NEEDS_ROOT();
  const TempDir dir;
  const std::string program = build_workload(dir, "shares.c");
  const Recorded session(program + " 0.3");
  const std::string listing = output_of(session.command("opannotate", "--source " + program));
  CHECK_THAT(listing, Contains(":WORKER(heavy, 6364136223846793005UL) /* heavy total:"));
}

}  // namespace
}  // namespace oprof::test
