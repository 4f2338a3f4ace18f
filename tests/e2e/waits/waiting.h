#pragma once

#include <map>
#include <string>

#include "libop/base/time.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// The lines "NAME NUMBER" that a workload printed.
std::map<std::string, double> truths_of(const std::string& output);

// The sum of a field over the rows of a JSON report that have these values, or for "stack"
// hold that frame.
double sum_of(const nlohmann::json& report, const std::string& field,
              const std::map<std::string, std::string>& where);

// For since: and until:.
std::string epoch_time(WallTime time);
void let_time_pass(Nanoseconds time);

}  // namespace oprof::test
