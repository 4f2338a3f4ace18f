#pragma once

#include <string>

#include "control/import/session_merge.h"

namespace oprof {

struct Imported {
  SessionMerge::Added added;
  std::string damage;  // What a perf.data lacks, if it is cut off or damaged.
  std::string totals;  // Of another tool's results, which have no samples to count.
};

// What an input cannot say for itself.
struct ImportHints {
  std::string vmlinux;
  std::string executable;  // The program that wrote a gmon.out.
};

// "-" is the standard input.
std::string input_name(const std::string& path);

// Tells what `path` is by its content, and adds it: an archive, a session directory, one profile
// of a session, what `perf record` wrote, or another tool's results.
Imported import_input(const std::string& path, const ImportHints& hints, SessionMerge& merge);

}  // namespace oprof
