#pragma once

#include "libop/base/console.h"
#include "libop/query/profile.h"
#include "libop/query/selection.h"

namespace oprof {

// Sums what is selected. The result may have no counts. `progress` may be null.
Profile load_profile(Selection& selection, const Detail& detail, Progress* progress);

}  // namespace oprof
