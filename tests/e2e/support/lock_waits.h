#pragma once

#include <string>
#include <vector>

#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// For a session of workloads/locks.*: --wall has each function of `locked` stall on a lock. Those
// of `idle` stall on nothing, though a wait for a queue or a condition may be unusual.
void expect_lock_waits(const TestSession& session, const std::vector<std::string>& locked,
                       const std::vector<std::string>& idle);

}  // namespace oprof::test
