// Catch2 2 cannot skip. A test prints its reason, and the program's exit status tells CTest.
#pragma once

#include <string>

#include "libop/base/files.h"

namespace oprof::test {

// Fails the test instead, if $OPROF_ALLOWED_SKIPS names a list that lacks this reason.
void report_skipped(const std::string& reason);
bool has_skipped();

bool kernel_is_at_least(int major, int minor);
// Whether this process is root, and the kernel lets it sample every CPU.
bool can_profile_system();
// Whether the user nobody can run our programs and sample its own.
bool nobody_can_profile();
bool is_sanitized();

}  // namespace oprof::test

// The condition is about the machine, never about what is being tested.
#define SKIP_UNLESS(condition, reason)       \
  do {                                       \
    if (!(condition)) {                      \
      ::oprof::test::report_skipped(reason); \
      return;                                \
    }                                        \
  } while (false)

#define NEEDS_ROOT() \
  SKIP_UNLESS(::oprof::test::can_profile_system(), "it needs root and perf_event_open")

#define NEEDS_SYSFS() SKIP_UNLESS(::oprof::is_directory("/sys/devices"), "/sys is not mounted")

#define NEEDS_PROGRAM(name) \
  SKIP_UNLESS(::oprof::find_program(name), std::string(name) + " is not installed")

#define NEEDS_PERF() \
  NEEDS_SYSFS();     \
  NEEDS_PROGRAM("perf")

// For a test that bounds memory or speed, or takes away what a sanitizer needs.
#define NEEDS_PLAIN_BUILD() \
  SKIP_UNLESS(!::oprof::test::is_sanitized(), "it cannot run under a sanitizer")
