// Whether a folder is a session directory of ours. Every writer asks before it touches one.
#pragma once

#include <string>

#include "libop/base/error.h"

namespace oprof {

// It has our mark, or holds what only we write: sessions older than the mark have none.
bool is_session_directory(const std::string& directory);

// Throws if a session there would take over something of the user's. A folder that is missing,
// or whose files have other names than ours, will do. It changes nothing.
void check_session_directory(const std::string& directory);

// Checks the folder, creates it if need be, and marks it. Call it before creating anything there.
void claim_session_directory(const std::string& directory);

// The refusal for a file of the user's that has a name which a session needs.
Error foreign_file_error(const std::string& path);

}  // namespace oprof
