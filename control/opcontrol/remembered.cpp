#include "control/opcontrol/remembered.h"

#include <unistd.h>

#include "daemon/settings/settings.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/session/directory.h"
#include "libop/session/key_value_file.h"

namespace oprof {
namespace {

// OProfile kept all of its settings in that file, and they stay.
std::string with_directory(const std::string& path, const std::optional<std::string>& directory) {
  return with_key_value(path_exists(path) ? read_file(path) : "", path, kDirectoryKey, directory);
}

}  // namespace

void remember_directory(const std::string& directory) {
  const std::string path = remembered_settings_path();
  // A later, plain --reset must never reach the history.
  if (path.empty() || is_history_directory(directory)) return;
  try {
    if (remembered_directory() == directory) return;
    make_directories(parent_directory(path), 0755);
    rewrite_settings_file(path, with_directory(path, directory));
  } catch (const Error& error) {
    warn(std::string("later commands need --session-dir too: ") + error.what());
  }
}

void forget_directory(const std::string& directory) {
  const std::string path = remembered_settings_path();
  try {
    const std::string remembered = remembered_directory();
    if (real_path(remembered).value_or(remembered) != real_path(directory).value_or(directory))
      return;
    const std::string rest = with_directory(path, std::nullopt);
    if (!rest.empty() || read_link(path)) return rewrite_settings_file(path, rest);
    if (::unlink(path.c_str()) != 0) throw os_error("cannot remove " + path);
  } catch (const Error& error) {
    warn(std::string("the session directory is still remembered: ") + error.what());
  }
}

}  // namespace oprof
