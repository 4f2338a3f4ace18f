#pragma once

#include <optional>
#include <string>

#include "tests/support/skip.h"

namespace oprof::test {

// Why this build or machine cannot record the event, if that is so. A kernel that has all that
// docs/waiting.md asks for gives no reason, so that a refusal there fails the test.
std::optional<std::string> lack_for(const std::string& event);

}  // namespace oprof::test

#define NEEDS_EVENT(event)                            \
  do {                                                \
    NEEDS_ROOT();                                     \
    NEEDS_SYSFS();                                    \
    const auto lack = ::oprof::test::lack_for(event); \
    SKIP_UNLESS(!lack, lack.value_or(""));            \
  } while (false)
