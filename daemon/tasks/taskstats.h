#pragma once

#include <memory>

#include "daemon/tasks/exit_accounting.h"
#include "libop/base/byte_reader.h"

namespace oprof {

// Reads one netlink message; false if it holds no thread's account.
bool parse_taskstats(Bytes message, ThreadAccount& account);

// Accounts that lack the time since the scheduler's last tick.
// Null where the kernel lacks it or refuses: it takes CAP_NET_ADMIN, outside any container.
std::unique_ptr<ExitAccounting> open_taskstats();

}  // namespace oprof
