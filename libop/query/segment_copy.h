#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libop/query/selection.h"

namespace oprof {

// Writes what is selected of one segment, in the given stretches of time, as a segment that never
// expires, with only the names that it uses. Nothing is written if no time is left.
std::optional<SegmentFile> copy_segment(const Selection& selection, const SegmentReader& segment,
                                        const std::vector<TimeRange>& times,
                                        const Recording& recording, const std::string& directory);

}  // namespace oprof
