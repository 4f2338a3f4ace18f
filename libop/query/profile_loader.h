#pragma once

#include "libop/model/profile.h"
#include "libop/query/selection.h"

namespace oprof {

// Sums what is selected. The result may have no counts. `progress` may be null.
Profile load_profile(Selection& selection, const Detail& detail);

}  // namespace oprof
