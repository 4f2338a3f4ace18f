#pragma once

#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// Adds the profile "traced": ten made-up seconds of two threads on two CPUs, with nested calls,
// calls that overlap, and a gap. "unsampled" is the same with no sample.
void add_known_traces(const TestSession& session);

}  // namespace oprof::test
