#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {

// tests/workloads/exact.c, built as ./exact in a directory that also gets the session.
class ExactProgram {
 public:
  explicit ExactProgram(const std::string& flags = "-O1 -g -fno-builtin") {
    out("cp " + source_path("tests/workloads/exact.c") + " . && gcc -pthread -o exact exact.c " +
        flags);
  }

  [[nodiscard]] Outcome run(const std::string& command) const {
    return test::run(command, directory.path());
  }
  std::string out(const std::string& command) const { return output_of(command, directory.path()); }
  [[nodiscard]] std::uint64_t number(const std::string& command) const {
    return std::stoull(out(command));
  }
  [[nodiscard]] nlohmann::json json(const std::string& arguments) const {
    return nlohmann::json::parse(out("opreport --format=json " + arguments));
  }
  [[nodiscard]] Folded folded(const std::string& arguments) const {
    return Folded(out("opreport --format=folded " + arguments));
  }
  [[nodiscard]] std::uint64_t total(const std::string& event) const {
    return json("event:" + event)["columns"][0]["weight"];
  }
  [[nodiscard]] std::uint64_t line_marked(const std::string& word) const {
    return number("grep -n '// " + word + "' exact.c");
  }

  TempDir directory;
};

// The first row with that value. It fails the test if there is none.
inline nlohmann::json row_with(const nlohmann::json& report, const std::string& field,
                               const nlohmann::json& value) {
  for (const nlohmann::json& row : report["rows"]) {
    if (row[field] == value) return row;
  }
  FAIL("no row has " << field << " " << value << " in " << report["rows"]);
  return {};
}

}  // namespace oprof::test
