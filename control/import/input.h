#pragma once

#include <string>

#include "control/import/session_merge.h"

namespace oprof {

// Tells what `path` is by its content, and adds it: an archive, a session directory, one profile
// of a session, or a perf.data file.
SessionMerge::Added import_input(const std::string& path, const std::string& vmlinux,
                                 SessionMerge& merge);

}  // namespace oprof
