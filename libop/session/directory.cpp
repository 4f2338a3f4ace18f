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

std::string full_path(const std::string& typed) { return absolute_path(expand_home(typed)); }

}  // namespace

ChosenDirectory choose_directory(const DirectoryChoice& choice, DirectoryUser user) {
  if (!choice.session_dir.empty()) return {full_path(choice.session_dir)};
  if (choice.history) return {kHistoryDirectory};
  if (const std::string named = environment("OPROFILE_SESSION_DIR"); !named.empty()) {
    return {full_path(named)};
  }
  if (user == DirectoryUser::kOperf) return {absolute_path(kOperfDirectory), true};
  const std::string remembered = remembered_directory();
  const std::string daemons = remembered.empty() ? kDefaultSessionDirectory : remembered;
  if (user == DirectoryUser::kDaemon || !is_directory(kOperfDirectory)) return {daemons, true};
  const std::string local = absolute_path(kOperfDirectory);
  const bool both = local != daemons && is_directory(SessionPaths{daemons}.samples());
  return {local, true, both ? daemons : ""};
}

std::string remembered_settings_path() {
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.oprofile/daemonrc";
}

std::string remembered_directory() {
  std::string directory;
  const std::string path = remembered_settings_path();
  for (const KeyValue& entry : parse_key_values(try_read_file(path).value_or(""), path)) {
    if (entry.key == kDirectoryKey && !entry.value.empty()) directory = full_path(entry.value);
  }
  return directory;
}

}  // namespace oprof
