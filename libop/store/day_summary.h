// A day's summary holds the sum of its coarse segments' own summaries, so that a flat report of a
// month reads a file for each day and not for each hour. It is never the only holder of a sample.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "libop/store/segment_list.h"

namespace oprof {

// Publishes a summary for each recording that has several of these. One that cannot be read is left
// out.
void summarize_segments(const std::vector<SegmentFile>& coarse,
                        const std::function<bool()>& should_stop = {});

// Removes the directory's summaries that hold anything but the samples of its segments.
void remove_stale_summaries(const std::string& directory);

struct DaySummary {
  ListedSegment segment;
  std::vector<const ListedSegment*> parts;  // In the list's order.
};

// Those that stand for segments of the list, and for no others. By the first of their parts.
std::map<const ListedSegment*, DaySummary> find_summaries(const std::vector<ListedSegment>& list);

}  // namespace oprof
