#pragma once

#include <memory>

#include "daemon/tasks/exit_accounting.h"

namespace oprof {

// Accounts that lack the time since the scheduler's last tick.
// Null where the kernel lacks it or refuses: it takes CAP_NET_ADMIN, outside any container.
std::unique_ptr<ExitAccounting> open_taskstats();

}  // namespace oprof
