// The truth is the JVM's own backtrace and clock, which workloads/Methods.java prints.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/lock_waits.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// scripts/test-runtimes names others than the system's.
std::string jdk(const std::string& program) {
  const char* home = std::getenv("OPROF_TEST_JDK");
  return home != nullptr ? fmt::format("{}/bin/{}", home, program) : program;
}

#if defined(__x86_64__)
constexpr bool kReadsJava = true;
#else
constexpr bool kReadsJava = false;
#endif

#define NEEDS_JAVA()                                                \
  NEEDS_ROOT();                                                     \
  SKIP_UNLESS(kReadsJava, "Java's frames are read only on x86-64"); \
  NEEDS_PROGRAM(jdk("javac"))

// On a busy machine libjvm.so takes seconds to read. At this rate the samples that wait for it
// meanwhile all keep their stacks.
const std::string kSlowly = "-g -e TIMER:251Hz ";

std::string workload_source() { return quote(source_path("tests/workloads/Methods.java")); }

// The command that runs it.
std::string methods(const std::string& arguments, const std::string& flags = "") {
  static const TempDir classes;
  if (!path_exists(classes / "Methods.class")) {
    output_of(fmt::format("{} -J-XX:TieredStopAtLevel=1 -d . {}", jdk("javac"), workload_source()),
              classes.path());
  }
  return fmt::format("{} {} -cp {} Methods {} linger", jdk("java"), flags, classes.path(),
                     arguments);
}

std::vector<nlohmann::json> scenes_in(const std::string& output) {
  std::vector<nlohmann::json> all;
  for (const std::string_view line : split(output, '\n')) {
    if (!line.empty()) all.push_back(nlohmann::json::parse(line));
  }
  return all;
}

// The seconds of each stack through a method, as "name file:line;" for each Java frame from the
// root. Those of stacks that are not whole are under "".
struct JavaStacks : std::map<std::string, double> {
  JavaStacks(const Stored& profile, const std::string& method) {
    for (const Count& count : profile.counts) {
      std::string frames;
      const auto visit = [&](LocationId id) {
        const Location& location = profile.locations[id];
        const Symbol& symbol = profile.symbols[location.symbol];
        if (profile.strings[symbol.definition.language] != "java") return;
        frames.insert(
            0, fmt::format("{} {}:{};", symbol.name,
                           base_name(profile.strings[symbol.definition.file]), location.line));
      };
      visit(count.leaf);
      const bool whole = profile.walk(count.callers, visit) == StackEnd::kWhole;
      if (frames.find(method + " ") == std::string::npos) continue;
      (*this)[whole ? frames : ""] += static_cast<double>(count.weight) / kSecond;
    }
  }

  [[nodiscard]] double seconds(std::string_view from_root = "") const {
    double sum = 0;
    for (const auto& [frames, seconds] : *this) sum += frames.starts_with(from_root) ? seconds : 0;
    return sum;
  }
  [[nodiscard]] std::string describe() const {
    std::string text;
    for (const auto& [frames, seconds] : *this) text += fmt::format("{} s: {}\n", seconds, frames);
    return text;
  }
};

// A scene spends a moment in its other methods, and is sampled by chance.
void expect_backtraces(const TestSession& session, const std::string& output, std::size_t number) {
  const Stored profile(session.path());
  const std::vector<nlohmann::json> scenes = scenes_in(output);
  CHECK(scenes.size() == number);
  for (const nlohmann::json& scene : scenes) {
    const JavaStacks stacks(profile, scene["scene"]);
    INFO("expected " << scene["frames"] << "\n" << stacks.describe());
    CHECK(stacks.seconds(scene["frames"].get<std::string>()) >
          0.7 * scene["seconds"].get<double>());
  }
}

double share_matching(const Folded& profile, const std::string& through, const std::string& glob) {
  std::uint64_t matching = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (stack.passes_through(through) && !stack.truncated &&
        glob_matches(glob, join(stack.frames, ";"))) {
      matching += stack.number;
    }
  }
  REQUIRE(profile.through(through) >= 50);
  return static_cast<double>(matching) / static_cast<double>(profile.through(through));
}

double whole_share(const Folded& profile, const std::string& comm) {
  std::uint64_t whole = 0;
  for (const FoldedStack& stack : profile.stacks) {
    whole += stack.comm == comm && !stack.truncated ? stack.number : 0;
  }
  return static_cast<double>(whole) / static_cast<double>(profile.of_comm(comm));
}

TEST_CASE("Java's frames are those of its own backtrace", "[any-java]") {
  NEEDS_JAVA();
  for (const char* flags : {"", "-Xint", "-XX:TieredStopAtLevel=1"}) {
    INFO(flags);
    const Recorded session(kSlowly + methods("0.15 plain deep initialiser threaded", flags));
    expect_backtraces(session, session.operf.out, 4);
  }
}

TEST_CASE("Java's methods have the shares that its own clock gives", "[any-java]") {
  NEEDS_JAVA();
  const Recorded session("-g -e TIMER:4001Hz " + methods("0.6 shares"));
  const Stored profile(session.path());
  const std::vector<nlohmann::json> scenes = scenes_in(session.operf.out);
  REQUIRE(scenes.size() == 2);
  const double one = JavaStacks(profile, "Methods.onePart").seconds();
  const double three = JavaStacks(profile, "Methods.threeParts").seconds();
  const double told_one = scenes[0]["seconds"];
  const double told_three = scenes[1]["seconds"];
  CHECK(one / (one + three) == Approx(told_one / (told_one + told_three)).margin(0.02));
}

TEST_CASE("reports show Java between native frames, with its lines", "[any-java]") {
  NEEDS_JAVA();
  // The thread waits for the compiler, which on a busy machine might come too late.
  const Recorded session(kSlowly + methods("0.4 plain compress calls casts", "-Xbatch"));
  const Folded mixed = session.folded();
  CHECK(share_matching(mixed, "Methods.compress_[j]",
                       "*;call_stub_\\[j];Methods.main_\\[j];Methods.compress_\\[j];"
                       "java.util.zip.Deflater.deflate*;Java_java_util_zip_Deflater_*") > 0.8);
  CHECK(share_matching(mixed, "Methods.branch_[j]", "*;Methods.calls_*") > 0.9);
  CHECK(mixed.through("Methods.casts_[j]") >= 50);
  const Stored stored(session.path());
  CHECK(stored.sum(&Count::weight, [&](const Count& count) {
    return stored.end_of(count.callers) == StackEnd::kBadFrame;
  }) < 0.02 * stored.sum(&Count::weight));

  const std::string chain = "*;Methods.outer_\\[j];Methods.middle_\\[j];Methods.inner_\\[j]*";
  CHECK(share_matching(session.folded("--inline"), "Methods.plain_[j]", chain) > 0.7);
  CHECK(share_matching(mixed, "Methods.plain_[j]", chain) < 0.3);

  // For other code this list needs no stacks.
  const std::string symbols = session.report("-l");
  std::uint64_t listed = 0;
  for (const std::string_view line : split(symbols, '\n')) {
    if (line.ends_with(" Methods.inner")) listed = parse_unsigned(split_words(line)[0]).value_or(0);
  }
  CHECK(listed == mixed.self("Methods.inner_[j]"));

  const Folded native = session.folded("--frames=native");
  CHECK(native.through("Methods.main_[j]") == 0);
  CHECK(native.through("Interpreter_[j]") >= mixed.through("Methods.plain_[j]"));

  const std::string sources = quote(source_path("tests/workloads"));
  CHECK_THAT(output_of(session.command("opannotate", "--source -C 0 --search-dirs=" + sources)),
             Contains("static long inner(long x, long n)"));
  const TempDir archives;
  output_of(session.command("oparchive", "--sources -o " + quote(archives / "java.tar")),
            source_path("tests/workloads"));
  CHECK_THAT(output_of("opannotate --source -C 0 archive:java.tar", archives.path()),
             Contains("static long inner(long x, long n)"));
}

TEST_CASE("without stacks, compiled Java methods are still named", "[any-java]") {
  NEEDS_JAVA();
  const Recorded session("-e TIMER " + methods("0.3 plain", "-Xbatch"));
  const Stored profile(session.path());
  CHECK(profile.sum(&Count::weight, [&](const Count& count) {
    return profile.function_of(count).starts_with("Methods.");
  }) > 0.15 * kSecond);
}

TEST_CASE("a Java thread that waits for a lock has its frames", "[any-java]") {
  NEEDS_JAVA();
  NEEDS_EVENT("OFF_CPU");
  const Recorded session("-g -e OFF_CPU " + methods("0.3 lock"));
  expect_backtraces(session, session.operf.out, 1);
}

TEST_CASE("opreport --wall tells Java's waits for locks from its idle ones", "[any-java][serial]") {
  NEEDS_JAVA();
  NEEDS_EVENT("OFF_CPU");
  const TempDir classes;
  output_of(fmt::format("{} -J-XX:TieredStopAtLevel=1 -d . {}", jdk("javac"),
                        quote(source_path("tests/workloads/Locks.java"))),
            classes.path());
  expect_lock_waits(
      Recorded(fmt::format("--wall {} Locks", jdk("java")), classes.path()),
      {"locked_monitor", "locked_reentrant", "locked_timed", "locked_reader", "locked_stamped"},
      {"idle_queue", "idle_holder", "idle_join", "ThreadPoolExecutor.getTask"});
}

TEST_CASE("a wait that lasts until the JVM ends has its methods", "[any-java][serial]") {
  NEEDS_JAVA();
  NEEDS_EVENT("OFF_CPU");
  const Folded profile = Recorded("-g -e OFF_CPU " + methods("2.5 last_wait")).folded();
  CHECK(profile.through("Methods.lastWait_[j]") > 1.25e9);
}

TEST_CASE("Java's names stay right when classes are unloaded and their memory reused",
          "[any-java]") {
  NEEDS_JAVA();
  for (const char* flags : {"-XX:-Inline -XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "-Xint"}) {
    const Recorded session(methods("0.06 twins", flags));
    std::uint64_t right = 0;
    std::uint64_t wrong = 0;
    const Folded profile = session.folded();
    for (const FoldedStack& stack : profile.stacks) {
      for (const std::string& frame : stack.frames) {
        if (!glob_matches("Methods$Twin??.applyAsLong*", frame)) continue;
        (frame.starts_with("Methods$" + stack.comm) ? right : wrong) += stack.number;
      }
    }
    INFO(flags);
    CHECK(right > 200);
    CHECK(wrong == 0);
  }
}

TEST_CASE("the stacks of a real javac are whole", "[any-java]") {
  NEEDS_JAVA();
  const TempDir directory;
  const Recorded session(fmt::format("{}{} -d . {}", kSlowly, jdk("javac"), workload_source()),
                         directory.path());
  const Folded profile = session.folded();
  CHECK(profile.through("com.sun.tools.javac.Main.main_[j]") > profile.of_comm("javac") / 2);
  // Its last samples may be read after it has gone.
  CHECK(whole_share(profile, "javac") > 0.9);
}

TEST_CASE("a JVM that is already running has its frames", "[any-java]") {
  NEEDS_JAVA();
  const TempDir directory;
  output_of("mkfifo cue", directory.path());
  Background running(fmt::format("exec {} <>cue", methods("0.2 on_cue plain")), directory.path());
  REQUIRE(eventually([&] { return !running.out().empty(); }));
  const TestSession session;
  Background operf("exec " +
                   session.command("operf", fmt::format("{}-p {}", kSlowly, running.pid())));
  REQUIRE(eventually([&] { return operf.err().find("Profiler started") != std::string::npos; }));
  output_of("echo >cue", directory.path());
  const Outcome ran = running.wait();
  REQUIRE(operf.wait().status == 0);
  expect_backtraces(session, ran.out, 1);
}

TEST_CASE("a JVM in a container has its frames") {
  NEEDS_JAVA();
  // Its pid is 1, and its libjvm.so is on a file system that the host does not see.
  const TempDir directory;
  directory.write("enter.sh", R"sh(mount -t proc none /proc; mkdir -p own; mount -t tmpfs none own
      java=$(readlink -f "$(command -v "$1")"); library=${java%/bin/java}/lib/server/libjvm.so
      cp "$library" own; mount --bind own/libjvm.so "$library"; exec "$@")sh");
  const std::string container = "unshare -mpf sh -e enter.sh ";
  SKIP_UNLESS(run(container + jdk("java") + " -version", directory.path()).status == 0,
              "no container can be made here");
  const Recorded session(kSlowly + container + methods("0.2 plain", "-XX:-UsePerfData"),
                         directory.path());
  expect_backtraces(session, session.operf.out, 1);
}

TEST_CASE("Java's frames need no privilege") {
  NEEDS_JAVA();
  SKIP_UNLESS(nobody_can_profile(), "the user nobody may not sample");
  const TempDir here;
  output_of(fmt::format("chown 65534 .; cp {} .", workload_source()), here.path());
  output_of(as_nobody("operf javac -J-XX:-UsePerfData Methods.java"), here.path());
  CHECK(Folded(output_of(as_nobody("opreport --format=folded"), here.path()))
            .through("com.sun.tools.javac.Main.main_[j]") >= 50);
}

TEST_CASE("a JVM that we do not know keeps its native frames, and the report says why") {
  NEEDS_JAVA();
  const TempDir directory;
  output_of(fmt::format("mv {} libjvm.so", build_workload(directory, "future-jvm.c", "-rdynamic")),
            directory.path());
  const Recorded session("./libjvm.so", directory.path());
  CHECK(session.folded().through("main") >= 200);
  CHECK_THAT(output_of(session.command("opreport", "--quality 2>&1")),
             Contains("this version of HotSpot is not known"));
}

}  // namespace
}  // namespace oprof::test
