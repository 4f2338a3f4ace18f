// The truth is each interpreter's own backtrace and clock, which workloads/scripts.* print.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

struct TestedLanguage {
  // Debian's, which are stripped. scripts/test-runtimes names others in $OPROF_TEST_PYTHON and so
  // on.
  static TestedLanguage named(const std::string& name);
  // All four, or the one that is named there.
  static std::vector<TestedLanguage> all();

  // " WORKLOAD ARGUMENTS", to follow the program.
  [[nodiscard]] std::string script(const std::string& arguments) const;

  std::string name;  // As in a Definition.
  std::string suffix;
  std::string program;
};

// They need what the waiting events do.
#define NEEDS_FRAMES_OF(language) \
  INFO((language).name);          \
  NEEDS_EVENT("OFF_CPU");         \
  NEEDS_PROGRAM((language).program)

// Only some versions of Ruby qualify their names, so here Ruby's names are plain. As in its
// backtraces, built-in functions have their caller's place, and are never the innermost.
struct Backtrace {
  std::string function;  // The innermost.
  std::string frames;    // "name file:line;" for each, outermost first.
  double seconds = 0;
};

std::vector<Backtrace> backtraces_in(const TestedLanguage& language, const std::string& output);

// What was recorded with a function as the innermost script frame.
struct Seen {
  double seconds = 0;
  double whole_seconds = 0;
  std::map<std::string, double> seconds_by_frames;  // As in a Backtrace.
};

std::map<std::string, Seen> scripts_in(const TestedLanguage& language, const TestSession& session);

// The output has that number of backtraces, and the session has the same.
void expect_backtraces(const TestedLanguage& language, const TestSession& session,
                       const std::string& output, std::size_t number);

// The share of the stacks through `function` that match `glob`, which has no [ for "_[j]" but "_J".
double share_matching(const Folded& profile, const std::string& function, const std::string& glob);

}  // namespace oprof::test
