#pragma once

#include <string>

#include "control/import/session_merge.h"

namespace oprof {

struct Imported {
  SessionMerge::Added added;
  std::string damage;  // What a perf.data lacks, if it is cut off or damaged.
};

// "-" is the standard input.
std::string input_name(const std::string& path);

// Tells what `path` is by its content, and adds it: an archive, a session directory, one profile
// of a session, or what `perf record` wrote.
Imported import_input(const std::string& path, const std::string& vmlinux, SessionMerge& merge);

}  // namespace oprof
