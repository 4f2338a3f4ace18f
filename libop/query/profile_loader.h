#pragma once

#include <functional>

#include "libop/model/profile.h"
#include "libop/query/selection.h"

namespace oprof {

// Sums what is selected. The result may have no counts. For Detail::surroundings, `select` gives
// the same selection of another time.
Profile load_profile(Selection& selection, const Detail& detail, const SegmentWatcher& watcher = {},
                     const std::function<Selection(TimeRange)>& select = {});

}  // namespace oprof
