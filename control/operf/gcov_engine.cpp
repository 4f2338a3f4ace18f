#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "control/command/preload.h"
#include "control/operf/engine.h"
#include "control/results/formats.h"
#include "libop/base/error.h"
#include "libop/base/file_streams.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/phrases.h"

namespace oprof {
namespace {

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// gcov reads only its own release's files. They state that after their magic: "B22*" is 12.2.
std::string gcov_for(const std::string& counts) {
  if (std::string chosen = environment_value("GCOV"); !chosen.empty()) return chosen;
  std::string buffer(8, '\0');
  read_some(open_for_reading(counts).get(), buffer, counts);
  std::string name = fmt::format("gcov-{}", (buffer[7] - 'A') * 10 + (buffer[6] - '0'));
  return find_program(name) ? name : "gcov";
}

std::string run_gcov(const std::string& gcov, std::span<const std::string> counts,
                     const std::string& scratch) {
  const auto create = [](const std::string& path) {
    UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file) throw os_error("cannot write " + path);
    return file;
  };
  Spawn how{.words = {gcov, "--json-format", "--stdout"}};
  how.words.insert(how.words.end(), counts.begin(), counts.end());
  const UniqueFd output = create(scratch + "/output");
  const UniqueFd messages = create(scratch + "/messages");
  how.redirections = {
      {STDIN_FILENO}, {STDOUT_FILENO, output.get()}, {STDERR_FILENO, messages.get()}};
  const pid_t child = spawn(how);
  if (child < 0) throw os_error("cannot run " + gcov, errno, "install the package gcc");
  if (wait_for_child(child) == 0) return read_file(scratch + "/output");
  const std::string said = read_file(scratch + "/messages");
  throw Error(fmt::format("{} failed: {}", gcov, base_name(said.substr(0, said.find('\n')))),
              "build all of the program afresh with GCC, and set GCOV to that release's gcov");
}

class Gcov : public Engine {
 public:
  Gcov() {
    const std::string chosen = environment_value("GCOV");
    if (find_program(chosen.empty() ? "gcov" : chosen)) return;
    throw Error(fmt::format("--coverage needs {}, which is not installed",
                            chosen.empty() ? "gcov" : chosen),
                "install the package gcc, or set GCOV to your compiler's gcov");
  }

  // The counts go to a tree of ours, so they are this run's alone, and the user's stay as they are.
  [[nodiscard]] Launch launch(const std::vector<std::string>& command,
                              const EngineFiles& files) const override {
    return {command,
            {"GCOV_PREFIX=" + files.kept, "GCOV_PREFIX_STRIP=0", preload_,
             // ASan refuses to follow a library that might replace malloc. Ours does not.
             "ASAN_OPTIONS=verify_asan_link_order=0:" + environment_value("ASAN_OPTIONS")}};
  }

  Verdict read(const EngineFiles& files, const Process& run, Results& results,
               LogFile&) const override {
    constexpr std::size_t kFilesAtOnce = 64;
    std::map<std::string, std::vector<std::string>> by_gcov;
    for (const std::string& counts : find_counts(files.kept, results))
      by_gcov[gcov_for(counts)].push_back(counts);
    const TaskId task = results.task(split(run.command_line, '\0')[0], run.pid, run.pid);
    std::size_t objects = 0;
    for (const auto& [gcov, paths] : by_gcov) {
      objects += paths.size();
      for (std::size_t at = 0; at < paths.size(); at += kFilesAtOnce) {
        const auto some = std::span(paths).subspan(at, std::min(kFilesAtOnce, paths.size() - at));
        read_gcov_json(run_gcov(gcov, some, files.incoming), results, task);
      }
    }
    if (!results.counts().empty()) {
      if (fatal_signal_of(run))
        results.notice("Counts may be off by one in the function that the signal cut short.");
      return {fmt::format("Counted {} executions of lines, in {}.", results.total("EXECUTIONS"),
                          counted(objects, "object file", "object files"))};
    }
    if (!results.notices().empty()) throw Error(results.notices()[0]);
    throw Error(fmt::format("{} wrote no counts of lines", run.name),
                fatal_signal_of(run)
                    ? "build it with gcc --coverage; to keep its counts after a signal other than "
                      "SIGKILL, also link it dynamically and do not strip it"
                    : "compile and link it with gcc --coverage");
  }

 private:
  // The .gcda files, each with a link beside it to the .gcno file that the compiler wrote.
  static std::vector<std::string> find_counts(const std::string& tree, Results& results) {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(tree)) {
      if (entry.path().extension() == ".gcda") found.push_back(entry.path());
    }
    std::ranges::sort(found);
    std::erase_if(found, [&](const std::string& counts) {
      const std::string link = std::filesystem::path(counts).replace_extension(".gcno");
      const std::string notes = link.substr(tree.size());
      if (path_exists(notes) && ::symlink(notes.c_str(), link.c_str()) == 0) return false;
      results.notice(fmt::format(
          "Lines are left out, since the compiler's {} is missing: build it again.", notes));
      return true;
    });
    return found;
  }

  const std::string preload_ = preload_variable("libopcoverage.so");
};

}  // namespace

std::unique_ptr<Engine> make_gcov() { return std::make_unique<Gcov>(); }

}  // namespace oprof
