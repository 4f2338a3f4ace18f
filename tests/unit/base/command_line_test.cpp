#include "libop/base/command_line.h"

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

// What was understood, in the order typed, and then the operands.
std::string understood(std::vector<const char*> words, bool runs_a_command = false) {
  std::vector<std::string> seen;
  const auto record = [&](const char* name) {
    return [&seen, name](const std::string& value) { seen.push_back(name + ("=" + value)); };
  };
  CommandLine line({.name = "tool"});
  line.flag("symbols", 'l', "help", [&] { seen.emplace_back("symbols"); });
  line.option("event", 'e', "SPEC", "help", record("event"));
  line.optional_value("verbose", 'V', "LIST", "help", record("verbose"));
  if (runs_a_command) line.stop_at_first_operand();
  words.insert(words.begin(), "tool");
  const auto operands = line.parse(static_cast<int>(words.size()), words.data());
  return join(seen, " ") + " | " + join(operands.value(), " ");
}

TEST_CASE("options are understood however a tutorial's typography spelt them") {
  const auto words = GENERATE(values<std::vector<const char*>>({{"--event=A:1"},
                                                                {"--event", "A:1"},
                                                                {"--event=", "A:1"},
                                                                {"--event", "=", "A:1"},
                                                                {"\u2013event=A:1"},
                                                                {"\u2014event=A:1"},
                                                                {"\u2013-event=A:1"},
                                                                {"\u2013e", "A:1"},
                                                                {"-eA:1"}}));
  CHECK(understood(words) == "event=A:1 | ");
}

TEST_CASE("letters bundle, and options may follow operands") {
  CHECK(understood({"app", "-le", "X", "other"}) == "symbols event=X | app other");
}

TEST_CASE("an optional value never swallows the next word") {
  CHECK(understood({"--verbose", "app"}) == "verbose= | app");
  CHECK(understood({"-V", "app"}) == "verbose= | app");
  CHECK(understood({"--verbose=all", "app"}) == "verbose=all | app");
}

TEST_CASE("a command's own words are left as typed") {
  CHECK(understood({"-e", "X", "make", "-l", "\u2013event=", "y"}, true) ==
        "event=X | make -l \u2013event= y");
}

TEST_CASE("a bad option is named") {
  CHECK_THROWS_WITH(understood({"--evnet=1"}), Catch::StartsWith("Unknown option \"--evnet=1\""));
  CHECK_THROWS_WITH(understood({"--event"}), Catch::Contains("--event"));
  CHECK_THROWS_WITH(understood({"--event=", "-l"}), Catch::Contains("needs a value"));
}

}  // namespace
}  // namespace oprof::test
