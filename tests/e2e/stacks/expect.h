#pragma once

#include <cstdint>
#include <string>

#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// Samples at 997 Hz that a workload is sure to get in `seconds`, however busy the machine is.
inline std::uint64_t at_least_for(double seconds) {
  return static_cast<std::uint64_t>(seconds * 400);
}

// The stack's user frames as "a;b;c", after "TRUNCATED;" if it was.
std::string user_stack(const FoldedStack& stack);

// Every stack through `function` matches `glob`, and there are at least `least` of them.
void expect_stacks(const Folded& profile, const std::string& function, const std::string& glob,
                   std::uint64_t least);

// Whether BPF can copy more stacks in a sample's interrupt.
bool has_sample_hook();
#define NEEDS_SAMPLE_HOOK() \
  NEEDS_ROOT();             \
  SKIP_UNLESS(has_sample_hook(), "it needs BPF, and Linux 6.0 with BTF")

bool can_build(const std::string& flags);
// Builds lives.c as directory/FILE, with that hot function.
std::string build_life(const TempDir& directory, const std::string& file,
                       const std::string& function, const std::string& flags = "");

}  // namespace oprof::test
