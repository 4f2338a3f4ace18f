// Asking a session directory's daemon to do something.
#pragma once

#include <optional>
#include <string>

#include "libop/base/time.h"
#include "libop/ipc/protocol.h"

namespace oprof {

// The daemon's answer once it has done what was asked, or nothing if no daemon listens there.
// Throws if it refuses, dies meanwhile, or has not answered in time. After kShutdown it has ended.
std::optional<Reply> ask_daemon(const std::string& directory, const Request& request,
                                Nanoseconds patience = 2 * kMinute);

enum class DumpOutcome {
  kDone,
  kNoDaemon,
  kNotDone,  // Not allowed, failed or too slow: the last few seconds may be missing.
};

// For report tools: has a running daemon commit what it holds. It prints nothing, throws
// nothing, and gives up on a frozen daemon.
DumpOutcome request_dump(const std::string& directory, Nanoseconds patience = 5 * kSecond);

}  // namespace oprof
