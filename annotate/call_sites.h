#pragma once

#include "libop/query/read_options.h"

namespace oprof {

// Loads a profile in which waits, or with `every_event` all samples, are credited to the innermost
// call in the program's own code. A wait always ends in the kernel, where no line of the user's
// is; it stays there only if the specification asks for the kernel or a library.
Profile load_by_call_site(const ProfileSource& source, const Specification& specification,
                          Detail detail, bool every_event);

}  // namespace oprof
