#pragma once

#include "libop/model/profile.h"
#include "libop/query/selection.h"

namespace oprof {

// Sums what is selected. The result may have no counts.
Profile load_profile(Selection& selection, const Detail& detail,
                     const SegmentWatcher& watcher = {});

}  // namespace oprof
