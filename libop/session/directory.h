// Which session directory a tool works on, and where things lie in it.
#pragma once

#include <string>

namespace oprof {

inline constexpr const char* kDefaultSessionDirectory = "/var/lib/oprofile";
inline constexpr const char* kHistoryDirectory = "/var/lib/oprofile-history";
inline constexpr const char* kOperfDirectory = "./oprofile_data";
inline constexpr const char* kAccessGroup = "oprofile";

// What the command line said.
struct DirectoryChoice {
  std::string session_dir;
  bool history = false;
};

enum class DirectoryUser { kDaemon, kOperf, kReader };

struct ChosenDirectory {
  std::string path;       // Absolute.
  bool implicit = false;  // Neither an option nor the environment named it.
  // A daemon's directory with samples, which a reader passed over for ./oprofile_data.
  std::string passed_over;
};

ChosenDirectory choose_directory(const DirectoryChoice& choice, DirectoryUser user);

// ~/.oprofile/daemonrc, whose SESSION_DIR is opcontrol's last --session-dir. Empty without a home.
std::string remembered_settings_path();
inline constexpr const char* kDirectoryKey = "SESSION_DIR";
// Absolute; empty if none is remembered.
std::string remembered_directory();

struct SessionPaths {
  std::string directory;

  [[nodiscard]] std::string settings() const { return directory + "/daemonrc"; }
  [[nodiscard]] std::string lock() const { return directory + "/lock"; }
  [[nodiscard]] std::string status() const { return directory + "/status"; }
  [[nodiscard]] std::string images() const { return directory + "/images"; }
  [[nodiscard]] std::string samples() const { return directory + "/samples"; }
  [[nodiscard]] std::string profile(const std::string& name) const {
    return samples() + "/" + name;
  }
  [[nodiscard]] std::string current() const { return profile("current"); }
  [[nodiscard]] std::string daemon_log() const { return samples() + "/oprofiled.log"; }
  [[nodiscard]] std::string operf_log() const { return samples() + "/operf.log"; }
};

}  // namespace oprof
