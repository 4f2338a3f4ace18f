#include <fmt/format.h>

#include "control/import/input.h"
#include "daemon/images/registry.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/output_file.h"
#include "libop/ipc/session_lock.h"
#include "libop/present/damage.h"
#include "libop/session/claim.h"

namespace oprof {
namespace {

// The directories that this run had to make. They go again unless it succeeds.
class NewDirectories {
 public:
  NewDirectories(const std::string& path, bool for_caller) {
    for (std::string at = path; !path_exists(at); at = parent_directory(at)) made_.push_back(at);
    for_caller ? make_output_directories(path) : make_directories(path, 0755);
  }
  NewDirectories(const NewDirectories&) = delete;
  NewDirectories& operator=(const NewDirectories&) = delete;
  ~NewDirectories() {
    for (const std::string& path : made_) ::rmdir(path.c_str());  // Only if it is still empty.
  }

 private:
  std::vector<std::string> made_;
};

std::string outcome(const std::string& path, const Imported& imported) {
  const SessionMerge::Added& added = imported.added;
  if (!added.anything) return path + ": already in the session; nothing added";
  if (!imported.totals.empty()) return fmt::format("{}: added {}", path, imported.totals);
  return fmt::format("{}: {} samples added{}", path, added.samples,
                     added.some_known ? ", beside those that the session had" : "");
}

int run(int argc, const char* const* argv) {
  DirectoryChoice choice;
  ImportHints hints;
  CommandLine command_line(
      {.name = "opimport",
       .operands = "FILE...",
       .summary =
           "Merges archives, sessions and perf.data files into a session's current profile.\n"
           "So too the results of callgrind, cachegrind, massif, gcov (JSON), lcov, gprof and\n"
           "pprof, and folded stacks.\n"
           "Importing the same samples again adds nothing. A FILE of - is the standard input.",
       .examples = "opimport --session-dir=fleet web1.tar.zst web2.tar.zst\n"
                   "opimport --session-dir=from-perf perf.data\n"
                   "opimport --session-dir=from-valgrind callgrind.out.1234\n"
                   "perf record -o - ./app | opimport --session-dir=from-perf -\n"
                   "opreport --session-dir=fleet --group-by=host"});
  command_line.option("session-dir", 0, "DIR", "the session to add to; made if need be",
                      choice.session_dir);
  command_line.flag("history", 0, "add to the always-on service's directory", choice.history);
  command_line.option("vmlinux", 'k', "FILE", "name the kernel of a perf.data from this file",
                      hints.vmlinux);
  command_line.option("executable", 0, "FILE",
                      "the program that wrote a gmon.out, unless it lies beside it",
                      hints.executable);
  const auto no_conversion = [](const std::string&) {
    throw Error(
        "--abi and --output convert OProfile's sample files, which oprof does not read",
        "oprof's sessions and archives need no conversion: opimport --session-dir=DIR FILE");
  };
  command_line.option("abi", 'a', "FILE", "", no_conversion);
  command_line.option("output", 'o', "FILE", "", no_conversion);
  command_line.flag("force", 'f', "", [] {});
  command_line.flag("verbose", 'V', "", [] {});
  const auto inputs = command_line.parse(argc, argv);
  if (!inputs) return 0;
  if (inputs->empty())
    throw Error("nothing to import",
                "name an archive, a session, a perf.data or another tool's results");

  const SessionPaths session{choose_directory(choice, DirectoryUser::kReader).path};
  check_session_directory(session.directory);
  // Under sudo, a new session is the caller's, unless it is where root's daemon will look.
  const NewDirectories made(session.directory,
                            !session.directory.starts_with(kDefaultSessionDirectory));
  const SessionLock lock = SessionLock::take(session.directory);
  SessionMerge merge(session);
  std::vector<std::string> outcomes;
  std::vector<std::string> warnings;
  for (const std::string& path : *inputs) {
    const Imported imported = import_input(path, hints, merge);
    outcomes.push_back(outcome(input_name(path), imported));
    if (imported.damage.empty()) continue;
    warnings.push_back(fmt::format("{} is damaged, and only the rest was read: {}",
                                   input_name(path), imported.damage));
  }
  merge.commit();
  for (const std::string& line : outcomes) note(line);
  for (const std::string& line : warnings) warn(line);
  const int status = report_damage(merge.damage());
  return warnings.empty() ? status : kExitDamaged;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  oprof::run_image_helper_if_asked(argc, argv);
  return oprof::run_program("opimport", [&] { return oprof::run(argc, argv); });
}
