#pragma once

#include <string>

#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {

inline constexpr int kTestGroupId = 64990;

// A mount namespace with an empty /var/lib, a group oprofile and no remembered directory, where
// commands can be typed just as in the manual. Its daemons end with it, as their directories go.
class PrivateMachine {
 public:
  PrivateMachine();

  // In the directory `files`, which is also $HOME.
  [[nodiscard]] Outcome run(const std::string& command) const;
  // Its stdout. Throws unless it exits with 0.
  std::string type(const std::string& command) const;

  TempDir files;

 private:
  [[nodiscard]] std::string inside(const std::string& command) const;

  Background holder_;
};

bool can_make_private_machine();

// A copy of the shares workload. Its name is unique, since other tests run beside this one.
struct Spinner {
  explicit Spinner(const TempDir& directory);
  void spin(double seconds) const;

  std::string name;
  std::string path;
};

}  // namespace oprof::test

#define NEEDS_PRIVATE_MACHINE() \
  NEEDS_ROOT();                 \
  SKIP_UNLESS(::oprof::test::can_make_private_machine(), "it needs a mount namespace")
