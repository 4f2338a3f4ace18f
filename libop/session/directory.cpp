#include "libop/session/directory.h"

#include <cstdlib>
#include <optional>

#include "libop/base/files.h"
#include "libop/session/key_value_file.h"

namespace oprof {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The shell leaves "~" alone in --session-dir=~/profile.
std::string full_path(const std::string& typed) {
  const std::string home = environment("HOME");
  return absolute_path(typed.starts_with("~/") && !home.empty() ? home + typed.substr(1) : typed);
}

std::string daemon_directory() {
  std::string directory = kDefaultSessionDirectory;
  const std::string path = remembered_settings_path();
  for (const KeyValue& entry : parse_key_values(try_read_file(path).value_or(""), path)) {
    if (entry.key == "SESSION_DIR" && !entry.value.empty()) directory = full_path(entry.value);
  }
  return directory;
}

}  // namespace

ChosenDirectory choose_directory(const DirectoryChoice& choice, DirectoryUser user) {
  if (!choice.session_dir.empty()) return {full_path(choice.session_dir)};
  if (choice.history) return {kHistoryDirectory};
  if (const std::string named = environment("OPROFILE_SESSION_DIR"); !named.empty()) {
    return {full_path(named)};
  }
  if (user == DirectoryUser::kOperf) return {absolute_path(kOperfDirectory), true};
  const std::string daemons = daemon_directory();
  if (user == DirectoryUser::kDaemon || !is_directory(kOperfDirectory)) return {daemons, true};
  const std::string local = absolute_path(kOperfDirectory);
  const bool both = local != daemons && is_directory(SessionPaths{daemons}.samples());
  return {local, true, both ? daemons : ""};
}

std::string remembered_settings_path() {
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.oprofile/daemonrc";
}

}  // namespace oprof
