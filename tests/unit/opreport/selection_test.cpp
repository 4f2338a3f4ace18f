// Which rows and frames a report keeps: --top, --sort=total, --own-code and --frames.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// Of each line, its first and last word.
std::string outline(const std::string& text) {
  std::vector<std::string> rows;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    rows.push_back(std::string(words.front()).append(" ").append(words.back()));
  }
  return join(rows, ", ");
}

Profile layered_example() {
  return ProfileBuilder()
      .add({{"_start", "main", "parse", "/lib/libc.so.6!malloc", "kallsyms!page_fault"}, 240})
      .add({{"_start", "main", "parse", "parse", "scan"}, 400})
      .add({{"_start", "main", "/lib/libc.so.6!qsort", "order"}, 300})
      .add({{"_start", "main", "_ZNSt6vectorIiE5clearEv"}, 50})
      .add({{"/lib/ld.so!_dl_start"}, 10})
      .build();
}

// An interpreter runs app.py, whose handle() calls the standard library's loads().
Profile script_example() {
  Profile profile = ProfileBuilder()
                        .add({{"main", "eval"}, 100})
                        .add({{"main", "7.jo!handle", "7.jo!loads", "scan"}, 300})
                        .build();
  const auto text = [&](const char* string) {
    profile.strings.emplace_back(string);
    return static_cast<StringId>(profile.strings.size() - 1);
  };
  const auto location_of = [&](const std::string& name) {
    return std::ranges::find_if(profile.locations, [&](const Location& at) {
      return profile.symbols[at.symbol].name == name;
    });
  };
  profile.symbols[location_of("handle")->symbol].definition = {text("python"), text("/srv/app.py"),
                                                               10};
  profile.symbols[location_of("loads")->symbol].definition = {
      text("python"), text("/usr/lib/python3.11/json/__init__.py"), 299};
  location_of("handle")->line = 12;
  location_of("handle")->native = location_of("eval") - profile.locations.begin();
  return profile;
}

TEST_CASE("sorting by total lists callers too, and counts a recursive sample once") {
  const Profile profile = layered_example();
  CHECK(outline(opreport("-n --sort=total -t 30", profile)) ==
        "990 _start, 990 main, 640 parse, 400 scan, 300 order, 300 qsort");
  CHECK(outline(opreport("-ln --sort=total -i parse", profile)) == "640 parse");
  CHECK_THAT(opreport("--sort=total -i parse --format=csv", profile),
             Catch::EndsWith("parse,TIMER,0,0,nanoseconds,0,640,640000000,64\n"));
  CHECK_THROWS_WITH(opreport("--lines --sort=total", profile),
                    Contains("does not apply to --lines"));
}

TEST_CASE("a call graph's threshold is applied to totals") {
  CHECK_THAT(opreport("-cn -t 10 -i parse", layered_example()),
             Contains("parse [self]") && Contains("scan"));
  CHECK_THAT(opreport("-cn -t 70 -i parse", layered_example()), !Contains("parse"));
  CHECK_THROWS_WITH(opreport("-c -i prase", layered_example()), Contains("leave no samples"));
}

TEST_CASE("the top rows are the heaviest, in whatever order they are shown") {
  const Profile profile = layered_example();
  CHECK(outline(opreport("-ln --top=2", profile)) == "400 scan, 300 order");
  CHECK(outline(opreport("-ln --top=2 -r", profile)) == "300 order, 400 scan");
  CHECK(outline(opreport("-ln --top=3 --sort=symbol", profile)) ==
        "300 order, 240 page_fault, 400 scan");
  CHECK(outline(opreport("-n --top=1", profile)) == "750 demo");
  CHECK(outline(opreport("--tree -n --top=4", profile)) ==
        "990 _start, 990 main, 640 parse, 400 parse");
  CHECK(opreport("--format=folded --top=1", profile) == "demo;_start;main;parse;parse;scan 400\n");
  CHECK_THROWS_WITH(opreport("--top=0", profile), Contains("does not take"));
  CHECK_THROWS_WITH(opreport("--top=3 --format=pprof", profile), Contains("whole profile"));
}

TEST_CASE("every view can be cut to its top row") {
  const std::string view = GENERATE("", "-l", "--lines", "--tree", "--inverted", "--timeline",
                                    "--group-by=thread", "--processes");
  CAPTURE(view);
  Profile profile = machine_example();
  profile.processes.push_back({.pid = 100, .start = kProfileStart, .name = "demo"});
  CHECK(std::ranges::count(opreport(view + " -n --format=csv", profile), '\n') > 1);
  CHECK(std::ranges::count(opreport(view + " -n --format=csv --top=1", profile), '\n') == 1);
}

TEST_CASE("own code is charged with the libraries that it calls, and only it is left in stacks") {
  CHECK(opreport("--own-code --format=folded", layered_example()) ==
        "demo;_dl_start 10\ndemo;main 50\ndemo;main;order 300\ndemo;main;parse "
        "240\ndemo;main;parse;parse;scan 400\n");
  CHECK(outline(opreport("-n --own-code --focus=malloc", layered_example())) == "240 parse");
}

TEST_CASE("a runtime's inlined methods are frames only when they are asked for") {
  Profile profile = script_example();
  std::ranges::find(profile.symbols, "loads", &Symbol::name)->definition.inlined = true;
  CHECK_THAT(opreport("--format=folded", profile), Contains(";handle_[j];scan 300"));
  CHECK_THAT(opreport("--format=folded --inline", profile),
             Contains(";handle_[j];loads_[j];scan 300"));
  CHECK(opreport("--format=folded --focus=loads", profile) == "demo;main;handle_[j];scan 300\n");
}

TEST_CASE("a script's frames have their lines, are the own code, and give way to native ones") {
  const Profile profile = script_example();
  CHECK(opreport("--own-code --format=folded", profile) == "demo;eval 100\ndemo;handle_[j] 300\n");
  CHECK_THAT(opreport("--own-code --lines", profile), Contains("app.py:12"));
  CHECK_THAT(opreport("-cg", profile), Contains("app.py:10") && Contains("__init__.py:299"));
  CHECK_THAT(opreport("--format=callgrind", profile),
             Contains("/srv/app.py") && Contains("\n12 300\n"));
  CHECK(opreport("--frames=native --format=folded", profile) ==
        "demo;main;eval 100\ndemo;main;eval;scan 300\n");
}

TEST_CASE("grouping by a label takes a host's label, else a cgroup's, else a count's") {
  const std::string id(64, 'c');
  Profile profile = ProfileBuilder()
                        .add({.stack = {"work"}, .samples = 800, .host = 1})
                        .add({.stack = {"work"}, .samples = 400, .cgroup = "/docker/" + id})
                        .add({.stack = {"work"}, .samples = 200, .pid = 7})
                        .add({.stack = {"work"}, .samples = 100, .pid = 8})
                        .build();
  profile.hosts.push_back({.name = "beta", .labels = {{"role", "web"}}});
  profile.counts[0].label = profile.counts[2].label = profile.labels.size();
  profile.labels.push_back({{"role", "db"}});
  const auto groups = [&](const std::string& key) {
    std::map<std::string, int> samples;
    const auto report = nlohmann::json::parse(opreport("--format=json --group-by=" + key, profile));
    for (const auto& row : report["rows"]) samples[row["group"]] += row["samples"].get<int>();
    return samples;
  };
  using Sums = std::map<std::string, int>;
  CHECK(groups("label:role") == Sums{{"web", 800}, {"db", 200}, {"[none]", 500}});
  CHECK(groups("label:container") == Sums{{id, 400}, {"[none]", 1100}});
  CHECK_THROWS_WITH(groups("label:rol"), Contains("no chosen sample has the label"));
  CHECK_THROWS_WITH(groups("label:"), Contains("does not take"));
}

}  // namespace
}  // namespace oprof::test
