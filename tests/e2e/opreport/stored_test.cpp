// Reports of sessions with known contents: lossy, damaged and large ones.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "libop/base/files.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// Three segments of a second and 200 samples each. The second one also lost 77.
class ThreeSegments : public TestSession {
 public:
  ThreeSegments() {
    SessionBuilder builder(path());
    for (int second = 0; second < 3; ++second) {
      builder.add({.at = second * kSecond, .samples = 200});
      if (second == 1) builder.slice.losses = {{LossCause::kDiskFull, 77}};
      builder.commit(second * kSecond, (second + 1) * kSecond);
      builder.seal();
    }
  }

  // Gives its name.
  [[nodiscard]] std::string damage_one() const {
    const std::string directory = SessionPaths{path()}.current();
    std::string name = std::ranges::min(list_directory(directory));
    output_of("truncate -s 100 " + quote(directory + "/" + name));
    return name;
  }
};

TEST_CASE("every format tells of lost samples") {
  const ThreeSegments session;
  const std::string loss = "77 samples lost to a full disk";
  for (const char* format : {"csv", "folded", "pprof", "callgrind", "xml", "text -n"}) {
    INFO(format);
    const Outcome report = run(session.command("opreport", std::string("--format=") + format));
    CHECK(report.status == 0);
    CHECK_THAT(report.err, Contains(loss));
  }
  CHECK_THAT(session.report("--format=pprof | gunzip"), Contains("Loss: " + loss));
  CHECK_THAT(session.report("--format=callgrind"), Contains("\ndesc: Loss: " + loss));
  CHECK_THAT(session.report("-X"), Contains("<!-- Loss: " + loss) && !Contains("--max"));
}

TEST_CASE("with a damaged segment every report gives the rest, names it and exits with 4") {
  const ThreeSegments session;
  const std::string name = session.damage_one();
  for (const char* view : {"", "-c", "--timeline", "--quality", "-X", "--format=csv",
                           "--format=folded", "--format=pprof", "--format=callgrind",
                           "--format=html", "-l { session:current } { }", "--list-sessions"}) {
    INFO(view);
    const Outcome report = run(session.command("opreport", view));
    CHECK(report.status == 4);
    CHECK_THAT(report.err, Contains(name));
    CHECK(!report.out.empty());
  }
  for (const char* view : {"-l", "-l { session:current } { }", "--list-sessions"}) {
    INFO(view);
    const auto json =
        nlohmann::json::parse(run(session.command("opreport --format=json", view)).out);
    CHECK(json["rows"][0]["samples"] == 400);
    REQUIRE(json["damage"].size() == 1);
    CHECK_THAT(json["damage"][0]["path"].get<std::string>(), Catch::EndsWith(name));
  }
}

TEST_CASE("optop shows what is not damaged, and exits with 4") {
  SKIP_UNLESS(path_exists(build_path("bin/optop")), "optop was not built");
  const ThreeSegments session;
  const std::string name = session.damage_one();
  const Outcome top = run(session.command("optop", "--batch"));
  CHECK(top.status == 4);
  CHECK_THAT(top.out, Contains("400 samples") && Contains("1 damaged"));
  CHECK_THAT(top.err, Contains(name));
}

TEST_CASE("optop's CPUs column makes up for lost samples, and says so") {
  SKIP_UNLESS(path_exists(build_path("bin/optop")), "optop was not built");
  const ThreeSegments session;
  // 600 samples and 77 lost ones, of a millisecond each, in 3 s.
  CHECK_THAT(output_of(session.command("optop", "--batch")), Contains("~0.23"));
}

TEST_CASE("opreport -o replaces no program, and is as private as the profile") {
  const ThreeSegments session;
  const TempDir directory;
  const auto attempt = [&](const std::string& arguments) {
    return run("umask 022 && " + session.command("opreport", arguments), directory.path());
  };
  output_of("cp /bin/true app", directory.path());
  CHECK(attempt("-o app").status == 1);
  CHECK(run("cmp app /bin/true", directory.path()).status == 0);
  CHECK(attempt("-o /dev/fd/1").out == session.report());

  output_of("chmod -R go-rwx " + quote(session.path() + "/samples"));
  for (const char* arguments : {"-o r.html", "-o r.pb.gz", "-l { session:current } { } -o r.json",
                                "--list-sessions -o r.txt"}) {
    // The second run replaces the first one's file.
    for (int run = 0; run < 2; ++run) CHECK(attempt(arguments).status == 0);
  }
  CHECK(output_of("stat -c %a r.*", directory.path()) == "600\n600\n600\n600\n");
  CHECK_THAT(read_file(directory / "r.html"), Catch::StartsWith("<!doctype html>"));
}

TEST_CASE("opreport --processes shows a run too short for a sample") {
  const TestSession session;
  SessionBuilder builder(session.path());
  builder.slice.processes = {
      {.pid = 7, .start = kNoon, .end = kNoon + kMillisecond, .cpu_time = 300'000, .name = "true"}};
  builder.commit(0, kTick);
  builder.seal();
  CHECK(session.json("--processes")["rows"][0]["cpu"] == 300'000);
  CHECK_THAT(session.report("--processes"), Contains("7  true"));
}

// 50,000 stacks 100 deep, which part within their first few frames.
void write_unlike_stacks(const std::string& directory) {
  SessionBuilder builder(directory);
  builder.add({});
  const Count first = builder.slice.counts.front();
  const ImageId image = builder.slice.tasks.front().application;
  std::vector<LocationId> functions;
  for (std::uint64_t start = 0x1000; start < 0x3000; start += 0x100) {
    const SymbolId symbol = builder.names.symbol(image, start, 0x100, "f" + std::to_string(start));
    functions.push_back(builder.names.location({image, symbol, start}));
  }
  std::mt19937 random;
  for (int stack = 0; stack < 50'000; ++stack) {
    Count& count = builder.slice.counts.emplace_back(first);
    for (int depth = 0; depth < 100; ++depth) {
      count.callers = builder.names.stack(count.callers, count.leaf);
      count.leaf = functions[random() % functions.size()];
    }
  }
  builder.commit(0, kSecond);
  builder.seal();
}

TEST_CASE("every view of 50,000 deep stacks fits in 256 MiB") {
  NEEDS_PLAIN_BUILD();
  NEEDS_PROGRAM("time");
  const TestSession session;
  write_unlike_stacks(session.path());
  std::vector<std::pair<std::string, std::string>> commands;
  for (const char* view :
       {"--tree", "--inverted", "-c", "-c -X", "--tree --format=json -t 0.01", "--tree --inline",
        "--format=folded", "--format=pprof", "--format=callgrind", "--format=html"}) {
    commands.emplace_back("opreport", view);
  }
  if (path_exists(build_path("bin/optop"))) commands.emplace_back("optop", "--batch");
  for (const auto& [program, view] : commands) {
    INFO(program << " " << view);
    const Outcome measured =
        run(session.command("env time -f peak:%M " + program, view + " >/dev/null"));
    REQUIRE(measured.status == 0);
    CHECK(std::stol(measured.err.substr(measured.err.rfind("peak:") + 5)) <= 256 * 1024);
  }
}

}  // namespace
}  // namespace oprof::test
