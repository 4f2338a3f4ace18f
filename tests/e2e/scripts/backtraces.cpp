#include "tests/e2e/scripts/backtraces.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

struct Installed {
  const char* name;
  const char* suffix;
  const char* program;
  const char* variable;
};

constexpr Installed kInstalled[] = {{"python", "py", "/usr/bin/python3", "OPROF_TEST_PYTHON"},
                                    {"php", "php", "/usr/bin/php", "OPROF_TEST_PHP"},
                                    {"ruby", "rb", "/usr/bin/ruby", "OPROF_TEST_RUBY"},
                                    {"perl", "pl", "/usr/bin/perl", "OPROF_TEST_PERL"}};

struct ToldFrame {
  std::string name;
  std::string file;
  std::uint32_t line = 0;

  [[nodiscard]] bool is_built_in() const {
    return (file.empty() && name != "[unreadable]") || file.starts_with("<internal:");
  }
};

Backtrace backtrace_of(const TestedLanguage& language, std::vector<ToldFrame> frames) {
  while (!frames.empty() && frames.back().is_built_in()) frames.pop_back();
  Backtrace backtrace;
  std::string place;
  for (ToldFrame& frame : frames) {
    const std::size_t owner_end = frame.name.find_last_of("#.");
    if (language.name == "ruby" && owner_end != std::string::npos) {
      const std::size_t owner = frame.name.rfind(' ') + 1;
      frame.name.erase(owner, owner_end + 1 - owner);
    }
    if (!frame.is_built_in()) place = fmt::format("{}:{}", frame.file, frame.line);
    backtrace.frames += fmt::format("{} {};", frame.name, place);
    backtrace.function = frame.name;
  }
  return backtrace;
}

}  // namespace

TestedLanguage TestedLanguage::named(const std::string& name) {
  const Installed& known = *std::ranges::find(kInstalled, name, &Installed::name);
  const char* chosen = std::getenv(known.variable);
  return {name, known.suffix, chosen != nullptr ? chosen : known.program};
}

std::vector<TestedLanguage> TestedLanguage::all() {
  std::vector<TestedLanguage> languages;
  for (const Installed& known : kInstalled) {
    if (std::getenv(known.variable) != nullptr) return {named(known.name)};
    languages.push_back(named(known.name));
  }
  return languages;
}

std::string TestedLanguage::script(const std::string& arguments) const {
  return fmt::format(" {} {}", quote(source_path("tests/workloads/scripts." + suffix)), arguments);
}

std::vector<Backtrace> backtraces_in(const TestedLanguage& language, const std::string& output) {
  std::vector<Backtrace> all;
  for (const std::string_view line : split(output, '\n')) {
    if (!line.starts_with('{')) continue;
    const nlohmann::json told = nlohmann::json::parse(line);
    std::vector<ToldFrame> frames;
    frames.reserve(told["frames"].size());
    for (const nlohmann::json& frame : told["frames"])
      frames.push_back({frame[0], frame[1], frame[2]});
    all.push_back(backtrace_of(language, std::move(frames)));
    all.back().seconds = told["seconds"];
  }
  return all;
}

std::map<std::string, Seen> scripts_in(const TestedLanguage& language, const TestSession& session) {
  const Stored profile(session.path());
  std::map<std::string, Seen> all;
  for (const Count& count : profile.counts) {
    std::vector<ToldFrame> frames;
    const auto visit = [&](LocationId id) {
      const Location& location = profile.locations[id];
      const Symbol& symbol = profile.symbols[location.symbol];
      if (profile.strings[symbol.definition.language] != language.name) return;
      frames.push_back(
          {symbol.name, std::string(profile.strings[symbol.definition.file]), location.line});
    };
    visit(count.leaf);
    const bool whole = profile.walk(count.callers, visit) == StackEnd::kWhole;
    const Backtrace backtrace = backtrace_of(language, {frames.rbegin(), frames.rend()});
    const double seconds = static_cast<double>(count.weight) / kSecond;
    Seen& seen = all[backtrace.function];
    seen.seconds += seconds;
    seen.whole_seconds += whole ? seconds : 0;
    seen.seconds_by_frames[backtrace.frames] += seconds;
  }
  return all;
}

// A function spends a moment on its other lines, and is sampled by chance.
void expect_backtraces(const TestedLanguage& language, const TestSession& session,
                       const std::string& output, std::size_t number) {
  std::map<std::string, Seen> recorded = scripts_in(language, session);
  const std::vector<Backtrace> truths = backtraces_in(language, output);
  CHECK(truths.size() == number);
  for (const Backtrace& truth : truths) {
    Seen& seen = recorded[truth.function];
    INFO("expected " << truth.frames);
    std::string others;
    for (const auto& [frames, seconds] : seen.seconds_by_frames) {
      if (frames != truth.frames) others += fmt::format("{} s in {}\n", seconds, frames);
    }
    INFO(others);
    CHECK(seen.seconds > 0.5 * truth.seconds);
    CHECK(seen.seconds_by_frames[truth.frames] >= 0.9 * seen.seconds);
    CHECK(seen.whole_seconds >= 0.95 * seen.seconds);
  }
}

double share_matching(const Folded& profile, const std::string& function, const std::string& glob) {
  std::uint64_t matching = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (!stack.passes_through(function)) continue;
    std::vector<std::string> frames = stack.frames;
    for (std::string& frame : frames) {
      if (frame.ends_with("_[j]")) frame.replace(frame.size() - 3, 3, "J");
    }
    if (glob_matches(glob, join(frames, ";"))) matching += stack.number;
  }
  return static_cast<double>(matching) /
         static_cast<double>(std::max<std::uint64_t>(profile.through(function), 1));
}

}  // namespace oprof::test
