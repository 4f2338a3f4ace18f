// Made-up profiles for the checks in report/html/test.
#pragma once

#include "tests/e2e/views/known_session.h"

namespace oprof::test {

// One sample in each of 10,000 deep stacks, most of which pass through "hub", and 300 in "hot".
Profile sprawling_profile();

// Adds those that the checks read. Source files go into `files`.
void add_page_profiles(const KnownSession& session, const TempDir& files);

}  // namespace oprof::test
