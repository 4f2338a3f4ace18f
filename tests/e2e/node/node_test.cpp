// Node's frames, against its own backtraces and its own clock.
#include <fmt/format.h>

#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "daemon/runtimes/v8/deopt_positions.h"
#include "daemon/runtimes/v8/js_source.h"
#include "daemon/runtimes/v8/position_tables.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// scripts/test-runtimes names others.
std::string node_program() {
  const char* chosen = std::getenv("OPROF_TEST_NODE");
  return chosen != nullptr ? chosen : "node";
}

std::string functions_js() { return source_path("tests/workloads/functions.js"); }

std::string node_running(const std::string& shape, const std::string& flags = "") {
  return fmt::format(" {} {} {} {}", node_program(), flags, quote(functions_js()), shape);
}

#if defined(__x86_64__)
#define NEEDS_NODE_FRAMES() \
  NEEDS_EVENT("OFF_CPU");   \
  NEEDS_PROGRAM(node_program())
#else
#define NEEDS_NODE_FRAMES() SKIP_UNLESS(false, "Node's frames are read only on x86-64")
#endif

// Seconds by the frames that lie in that file, as "name:line;" from the outermost.
std::map<std::string, double> seconds_by_frames(const Stored& profile, const std::string& file) {
  std::map<std::string, double> seconds;
  for (const Count& count : profile.counts) {
    std::string frames;
    const auto visit = [&](LocationId id) {
      const Location& location = profile.locations[id];
      const Symbol& symbol = profile.symbols[location.symbol];
      if (profile.strings[symbol.definition.language] == "javascript" &&
          profile.strings[symbol.definition.file] == file) {
        frames.insert(0, fmt::format("{}:{};", symbol.name, location.line));
      }
    };
    visit(count.leaf);
    if (profile.walk(count.callers, visit) != StackEnd::kWhole) frames.insert(0, "[truncated];");
    seconds[frames] += static_cast<double>(count.weight) / kSecond;
  }
  return seconds;
}

std::string listing_of(const std::map<std::string, double>& recorded) {
  std::string listing;
  for (const auto& [frames, seconds] : recorded) listing += fmt::format("{} {}\n", seconds, frames);
  return listing;
}

struct NodeBacktrace {
  std::string frames;
  double seconds = 0;
};

std::vector<NodeBacktrace> node_backtraces(const std::string& output) {
  const std::map<std::string, std::string> qualified = {{"step", "App.step"},
                                                        {"größe", "App.größe"}};
  std::vector<NodeBacktrace> all;
  for (const std::string_view line : split(trim(output), '\n')) {
    const nlohmann::json told = nlohmann::json::parse(line);
    NodeBacktrace& backtrace = all.emplace_back(NodeBacktrace{"", told["seconds"]});
    for (const nlohmann::json& frame : told["frames"]) {
      const std::string name = frame[0].is_string() ? frame[0].get<std::string>() : "(anonymous)";
      backtrace.frames += fmt::format(
          "{}:{};", qualified.contains(name) ? qualified.at(name) : name, frame[1].get<int>());
    }
  }
  return all;
}

// Gives the seconds that were recorded with each of the program's backtraces.
std::vector<double> expect_node_backtraces(const Recorded& session, std::size_t number) {
  std::map<std::string, double> recorded =
      seconds_by_frames(Stored(session.path()), functions_js());
  INFO(listing_of(recorded));
  const std::vector<NodeBacktrace> truths = node_backtraces(session.operf.out);
  REQUIRE(truths.size() == number);
  std::vector<double> found;
  for (const NodeBacktrace& truth : truths) {
    INFO("expected " << truth.seconds << " " << truth.frames);
    // The program's clock also counts its compilers' threads.
    CHECK(found.emplace_back(recorded[truth.frames]) > 0.7 * truth.seconds);
  }
  return found;
}

TEST_CASE("Node's frames are those of its own backtrace, in each tier", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const bool has_maglev = run(node_program() + " --no-maglev -e 0").status == 0;
  const std::string no_opt = has_maglev ? "--no-opt --no-maglev" : "--no-opt";
  const std::string tier =
      GENERATE_COPY(no_opt + " --no-sparkplug", no_opt + " --always-sparkplug",
                    std::string(has_maglev ? "--no-turbofan" : "--opt"), std::string());
  INFO(tier);
  expect_node_backtraces(Recorded("-g -e TIMER" + node_running("shares 0.5", tier)), 2);
}

TEST_CASE("Node's functions have the shares that its own clock gives", "[any-node][serial]") {
  NEEDS_NODE_FRAMES();
  const Recorded session("-g -e TIMER:2003Hz" + node_running("shares 1.5"));
  const Folded folded = session.folded();
  const auto first = static_cast<double>(folded.through("App.step_[j]"));
  const auto second = static_cast<double>(folded.through("App.größe_[j]"));
  const std::vector<NodeBacktrace> truths = node_backtraces(session.operf.out);
  CHECK(first / (first + second) ==
        Approx(truths.at(0).seconds / (truths.at(0).seconds + truths.at(1).seconds)).margin(0.02));
  for (const FoldedStack& stack : folded.stacks) {
    if (!stack.passes_through("small_[j]")) continue;
    CHECK_THAT(join(stack.frames, ";"),
               Contains(";timed_[j];(anonymous)_[j];App.step_[j];small_[j]"));
  }
  CHECK_THAT(session.report("--format=folded --frames=native"), !Contains("App.step"));
}

TEST_CASE("Node's frames stand above native code, on workers, and in young closures",
          "[any-node]") {
  NEEDS_NODE_FRAMES();
  const std::string shape = GENERATE("worker", "closures");
  INFO(shape);
  expect_node_backtraces(Recorded("-g -e TIMER" + node_running(shape + " 0.4")), 1);
}

TEST_CASE("Node's compiled functions have lines wherever their code lies", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const TempDir work;
  const std::string library = build_workload(work, "low-code.c", "-shared -fPIC");
  const Recorded session("-g -e TIMER env LD_PRELOAD=" + library + node_running("closures 0.6"));
  const Stored profile(session.path());
  REQUIRE(std::ranges::any_of(profile.locations, [&](const Location& location) {
    return profile.images[location.image].kind == ImageKind::kAnonymous &&
           location.address >> 32 == 0;
  }));
  expect_node_backtraces(session, 1);
}

TEST_CASE("code that Node has freed lends no lines to what takes its place", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const Recorded session("-g -e TIMER" + node_running("reuse 0.6", "--expose-gc"));
  std::map<std::string, double> recorded = seconds_by_frames(Stored(session.path()), "");
  INFO(listing_of(recorded));
  double right = 0;
  for (int round = 0; round < 12; ++round) {
    const double seconds = recorded[fmt::format("made{}:{};", round, round + 1)];
    right += seconds;
    // Code may be gone before it can be read, and then has no lines.
    CHECK(seconds + recorded[fmt::format("made{}:0;", round)] > 0.01);
  }
  CHECK(right > 0.03);
  for (const auto& [frames, seconds] : recorded) {
    INFO(frames);
    int round = 0;
    int line = 0;
    if (std::sscanf(frames.c_str(), "made%d:%d;", &round, &line) != 2) continue;
    CHECK((line <= 1 || line == round + 1));
  }
}

TEST_CASE("a waiting Node has its frames", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const Recorded session("-g -e OFF_CPU" + node_running("nap 0.5"));
  double seconds = 0;
  for (const auto& [frames, each] : seconds_by_frames(Stored(session.path()), functions_js())) {
    if (frames.find(";nap:") != std::string::npos) seconds += each;
  }
  CHECK(seconds >= 0.49);
}

TEST_CASE("Node's allocations have its frames", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const Recorded session("--heap " + node_program() +
                         " -e 'function big() { return Buffer.alloc(5e7); } setTimeout(big, 300)'");
  CHECK(session.folded("event:HEAP_ALLOCATED").through("big_[j]") >= 45'000'000);
}

TEST_CASE("a Node that is already running has its frames, also in a container", "[any-node]") {
  NEEDS_NODE_FRAMES();
  SKIP_UNLESS(run("unshare -mpf true").status == 0, "no container can be made here");
  const Background node("exec unshare -mpf " + node_program() +
                        " -e 'function spin() { console.log(); for (;;); } spin()'");
  REQUIRE(eventually([&] { return !node.out().empty(); }));
  const TestDaemon daemon("--event=TIMER --callgraph=64 --start");
  CHECK(eventually([&] {
    daemon.control("--dump");
    return daemon.folded().through("spin_[j]") > 100;
  }));
}

TEST_CASE("short runs of Node have their frames", "[any-node]") {
  NEEDS_NODE_FRAMES();
  const std::string script =
      "function brief() { while (process.cpuUsage(start).user < 5e4) new Array(1e4).fill(1); } "
      "const start = process.cpuUsage(); brief()";
  const Recorded session(
      "-g -e TIMER sh -c " +
      quote(fmt::format(
          "{0} -e 'setTimeout(() => 0, 500)'; for i in $(seq 10); do {0} -e '{1}'; done",
          node_program(), script)));
  // The program's clock also counts its other threads.
  CHECK(session.folded().through("brief_[j]") >= 350);
}

TEST_CASE("a script's methods get their classes, whatever its literals hold") {
  const std::string text =
      "#!/bin/node {\n"
      "const Plain = class extends mix({a() {}}) { /* } */ one(x = (1)) { if (x) /}/.test(x) }\r\n"
      "  field = (y) => `${{}.class} (` + y++ / 2; }\r"
      "class Outer { two() { return class { three() {} } } // {\n"
      "  four() { function five() {} } }";
  const JsSource source(bytes_of(text), 1);
  const auto at = [&](const char* mark) {
    return static_cast<std::uint32_t>(text.find('(', text.find(mark)));
  };
  CHECK(source.class_at(at("one")) == "Plain");
  CHECK(source.class_at(at("field")) == "Plain");
  CHECK(source.class_at(at("two")) == "Outer");
  CHECK(source.class_at(at("four")) == "Outer");
  for (const char* other : {"a()", " = (1)", "three", "five"}) {
    CHECK(source.class_at(at(other)).empty());
  }
  CHECK(source.line_at(at("one")) == 2);
  CHECK(source.line_at(at("four")) == 5);
  CHECK(JsSource(bytes_of(text + "}"), 1).class_at(at("one")).empty());
}

TEST_CASE("any bytes are read as V8's sources and tables without harm") {
  constexpr std::string_view kParts[] = {"class", " ", "A",  "{", "}",  "(", ")",    "`",   "${",
                                         "/",     "*", "\\", "'", "\n", "=", "\xff", "\x01"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (std::size_t part = random() % 24; part > 0; --part) {
      text += kParts[random() % std::size(kParts)];
    }
    CHECK(JsSource(bytes_of(text), 1 + round % 2).line_at(~0U) <= 1 + text.size());
    CHECK(read_positions(bytes_of(text), 13 + round % 2).size() <= text.size());
    CHECK(deopt_positions(bytes_of(text), bytes_of(text), {{round % 30}, round % 40}).size() <=
          text.size());
    CHECK(baseline_positions(bytes_of(text), bytes_of(text), bytes_of(text)).size() <= text.size());
  }
}

}  // namespace
}  // namespace oprof::test
