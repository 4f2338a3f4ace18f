#include "libop/query/read_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/ipc/client.h"

namespace oprof {
namespace {

// A dump waits for a sync, and for binaries still being read: seconds, on an overloaded machine.
constexpr Nanoseconds kDumpPatience = 15 * kSecond;

bool reads_current(const Specification& asked) {
  return asked.archives.empty() && std::ranges::count(asked.excluded_sessions, "current") == 0 &&
         (asked.sessions.empty() || std::ranges::count(asked.sessions, "current") != 0);
}

void note_directory(const DirectoryChoice& choice) {
  const ChosenDirectory chosen = choose_directory(choice, DirectoryUser::kReader);
  if (chosen.implicit) {
    note(fmt::format("Using {}/ for samples directory.", SessionPaths{chosen.path}.samples()));
  }
  if (!chosen.passed_over.empty()) {
    note(fmt::format("Reading {0}. There is also a daemon's session: --session-dir={1}",
                     chosen.path, chosen.passed_over));
  }
}

auto progress_on_stderr(bool verbose) {
  return [verbose, progress = std::make_shared<std::optional<Progress>>()](
             const std::string& path, std::size_t done, std::size_t total) {
    if (done == total) return progress->reset();
    if (verbose) return note("Reading " + path);
    if (!*progress) progress->emplace("Reading samples");
    (*progress)->update(done, total);
  };
}

}  // namespace

void add_read_options(CommandLine& command_line, ReadOptions& options) {
  command_line.option("session-dir", 0, "DIR", "the session directory to read",
                      options.directory.session_dir);
  command_line.flag("history", 0, "read the always-on service's directory",
                    options.directory.history);
  command_line.option("image-path", 'p', "DIRS", "search these trees for binaries and debug files",
                      [&options](const std::string& list) {
                        for (std::string& path : split_list(list)) {
                          options.image_paths.push_back(std::move(path));
                        }
                      });
  command_line.option("root", 'R', "DIR", "look for binaries under this prefix", options.root);
  command_line.optional_value("verbose", 'V', "LIST", "say which files are read",
                              [&options](const std::string&) { options.verbose = true; });
}

std::vector<std::string> words_of(const ReadOptions& options) {
  std::vector<std::string> words;
  if (options.directory.history) words.emplace_back("--history");
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) words.push_back(option + value);
  };
  add("--session-dir=", options.directory.session_dir);
  add("--fleet=", options.fleet.url);
  if (options.fleet.database != FleetAccess().database) add("--database=", options.fleet.database);
  add("--credentials=", options.fleet.credentials_file);
  add("--ca-file=", options.fleet.ca_file);
  add("--image-path=", join(options.image_paths, ","));
  add("--root=", options.root);
  return words;
}

SessionSource open_profiles(Specification specification, const ReadOptions& options) {
  if (!options.fleet.url.empty()) {
    throw Error("a fleet has counts and stacks, and this report needs more",
                "ask the host itself, without --fleet");
  }
  SourceOptions source_options{options.directory, options.image_paths, options.root};
  if (!options.quiet) {
    if (specification.archives.empty()) note_directory(options.directory);
    source_options.on_segment = progress_on_stderr(options.verbose);
  }
  const bool dump = options.ask_for_dump && reads_current(specification);
  SessionSource source(std::move(specification), std::move(source_options));
  if (dump && !ask_for_dump(source.session_directory()) && !options.quiet) {
    warn("the daemon did not dump when asked, so its last few seconds may be missing");
  }
  return source;
}

bool ask_for_dump(const std::string& session_directory) {
  return request_dump(session_directory, kDumpPatience) != DumpOutcome::kNotDone;
}

}  // namespace oprof
