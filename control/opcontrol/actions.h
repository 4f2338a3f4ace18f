#pragma once

#include <optional>
#include <string>

#include "daemon/settings/setting_options.h"
#include "libop/base/error.h"

namespace oprof {

// What one opcontrol command asks for, in the order in which it is done.
struct Actions {
  bool init = false;
  bool stop = false;
  bool dump = false;
  std::optional<std::string> snapshot;
  std::optional<std::string> save;
  bool shutdown = false;
  bool reset = false;
  bool configure = false;
  bool start_daemon = false;
  bool start = false;
  bool deinit = false;

  // What opreport would read, if that is another directory than the one chosen for us.
  std::string reported_directory;
  bool remember_directory = false;
  bool verbose_daemon = false;
  bool quiet = false;  // Stdout is for JSON alone.

  [[nodiscard]] bool starts() const { return start_daemon || start; }
  [[nodiscard]] bool needs_settings() const { return init || configure || starts(); }
  // Whether anything but a dump is asked for.
  [[nodiscard]] bool change_something() const {
    return needs_settings() || stop || snapshot || save || shutdown || reset || deinit;
  }
};

// Its text is printed without our usual prefix, since scripts look for how it starts.
class NothingToDump : public Error {
 public:
  explicit NothingToDump(const std::string& directory);
};

// Checks all of them, and only then does the first. Commands on one directory take turns.
void perform_actions(const std::string& directory, const Actions& actions,
                     const SettingOptions& changes);

}  // namespace oprof
