#pragma once

namespace oprof {

// Leaves this process able to read files, use memory and write to the descriptors that it is given.
// It cannot be undone, and needs PR_SET_NO_NEW_PRIVS. A kernel that lacks seccomp or Landlock does
// its part without them.
void enter_helper_sandbox();

}  // namespace oprof
