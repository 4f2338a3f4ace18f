#include "control/opcontrol/remembered.h"

#include <unistd.h>

#include <vector>

#include "daemon/settings/settings.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/session/directory.h"
#include "libop/session/key_value_file.h"

namespace oprof {
namespace {

constexpr std::string_view kDirectoryKey = "SESSION_DIR";

struct HomeFile {
  std::string directory;
  std::string other_lines;  // OProfile kept all of its settings here.
};

HomeFile read_home_file(const std::string& path) {
  HomeFile file;
  for (const KeyValue& entry : parse_key_values(try_read_file(path).value_or(""), path)) {
    if (entry.key == kDirectoryKey) {
      file.directory = entry.value;
    } else {
      file.other_lines += format_key_value(entry.key, entry.value);
    }
  }
  return file;
}

}  // namespace

void remember_directory(const std::string& directory) {
  const std::string path = remembered_settings_path();
  // A later, plain --reset must never reach the history.
  if (path.empty() || is_history_directory(directory)) return;
  try {
    const HomeFile file = read_home_file(path);
    if (file.directory == directory) return;
    make_directories(parent_directory(path), 0755);
    write_file(path, file.other_lines + format_key_value(kDirectoryKey, directory), 0644);
  } catch (const Error& error) {
    warn(std::string("later commands need --session-dir too: ") + error.what());
  }
}

void forget_directory(const std::string& directory) {
  const std::string path = remembered_settings_path();
  try {
    const HomeFile file = read_home_file(path);
    if (file.directory.empty() ||
        real_path(file.directory).value_or(absolute_path(file.directory)) !=
            real_path(directory).value_or(directory)) {
      return;
    }
    if (!file.other_lines.empty()) return write_file(path, file.other_lines, 0644);
    if (::unlink(path.c_str()) != 0) throw os_error("cannot remove " + path);
  } catch (const Error& error) {
    warn(std::string("the session directory is still remembered: ") + error.what());
  }
}

}  // namespace oprof
