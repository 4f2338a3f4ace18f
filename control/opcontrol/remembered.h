// SESSION_DIR in ~/.oprofile/daemonrc, which later commands use in place of the default.
#pragma once

#include <string>

namespace oprof {

// These only warn if the file cannot be changed: what was asked for is done by then.
void remember_directory(const std::string& directory);
// Leaves another directory remembered.
void forget_directory(const std::string& directory);

}  // namespace oprof
