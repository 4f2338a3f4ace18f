#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Says on whose behalf a sample ran: "user", "syscall read", "page fault", "exception",
// "interrupt", "softirq", "kernel thread", "idle", or just "kernel" where the stack does not tell.
// The innermost entry to the kernel decides, so a fault within a system call is a fault.
class Contexts {
 public:
  using Id = std::uint32_t;

  explicit Contexts(const Profile& profile);

  [[nodiscard]] Id of(const Count& count) const;
  [[nodiscard]] const std::string& name(Id id) const { return names_[id]; }

 private:
  Id intern(const std::string& name);
  [[nodiscard]] Id enter(Id outer, LocationId location) const;

  const Profile& profile_;
  std::vector<std::string> names_;
  std::vector<Id> by_symbol_;  // What each kernel function is the entry to, if anything.
  std::vector<Id> by_stack_;
  std::vector<Id> by_label_;
};

}  // namespace oprof
