#pragma once

#include <string>
#include <vector>

#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// For a session of workloads/locks.*: --wall has each locked_NAME stall on a lock, no idle_NAME do
// so, and idle_holder and idle_join stall on nothing.
void expect_lock_waits(const TestSession& session, const std::vector<std::string>& locked,
                       const std::vector<std::string>& idle);

}  // namespace oprof::test
