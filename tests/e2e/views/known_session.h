#pragma once

#include <string>

#include "libop/model/profile.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

// Ten seconds of made-up samples, with two events and a wait, recursion, threads, cgroups and
// hostile names. Its profiles are "current"; "before", a baseline for it; "flat", which has no
// stacks and a rate that changed; and "long", of three hours.
class KnownSession : public TestSession {
 public:
  KnownSession();

  // One that has processes of its own is stored as it is, without losses.
  void add(const std::string& name, Profile profile) const;
};

}  // namespace oprof::test
