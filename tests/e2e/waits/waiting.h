#pragma once

#include <map>
#include <optional>
#include <string>

#include "tests/e2e/support/sessions.h"
#include "tests/support/skip.h"

namespace oprof::test {

// Why this build or machine cannot record the event, if that is so. A kernel that has all that
// docs/waiting.md asks for gives no reason, so that a refusal there fails the test.
std::optional<std::string> lack_for(const std::string& event);

// The lines "NAME NUMBER" that a workload printed.
std::map<std::string, double> truths_of(const std::string& output);

// The sum of a field over the rows of a JSON report that have these values, or for "stack"
// hold that frame.
double sum_of(const nlohmann::json& report, const std::string& field,
              const std::map<std::string, std::string>& where);

}  // namespace oprof::test

#define NEEDS_EVENT(event)                            \
  do {                                                \
    NEEDS_ROOT();                                     \
    const auto lack = ::oprof::test::lack_for(event); \
    SKIP_UNLESS(!lack, lack.value_or(""));            \
  } while (false)
