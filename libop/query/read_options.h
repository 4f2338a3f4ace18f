// A ProfileSource for a command: its options, its notes on stderr, and its daemon's latest samples.
#pragma once

#include <string>
#include <vector>

#include "libop/query/session_source.h"

namespace oprof {

class CommandLine;

// How to reach a fleet's database.
struct FleetAccess {
  std::string url;  // Empty for none.
  std::string database = "oprof";
  std::string credentials_file;
  std::string ca_file;
};

// The options that every tool that reads a session has.
struct ReadOptions {
  DirectoryChoice directory;
  std::vector<std::string> image_paths;  // Trees to search for binaries and debug files.
  std::string root;                      // A prefix for binaries' paths.
  bool verbose = false;
  bool ask_for_dump = true;
  bool quiet = false;  // No notes or progress on stderr, for a full-screen view.
  FleetAccess fleet;   // Only open_source() reads it.
};

// Adds --session-dir, --history, --image-path, --root and --verbose.
void add_read_options(CommandLine& command_line, ReadOptions& options);
// The options that have another command read the same samples, with the same names.
std::vector<std::string> words_of(const ReadOptions& options);

SessionSource open_profiles(Specification specification, const ReadOptions& options);

// False if the directory has a daemon, and that did not commit what it holds in time.
bool ask_for_dump(const std::string& session_directory);

}  // namespace oprof
