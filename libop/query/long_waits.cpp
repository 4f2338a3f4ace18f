#include "libop/query/long_waits.h"

#include <algorithm>

namespace oprof {

void LongWaits::add(const Count& count, bool runnable) {
  Latest& latest = latest_[{count.task, runnable}];
  if (count.samples != 0) {
    latest.ended = std::max(latest.ended, count.time);
    keep(count, runnable);
  } else if (count.time >= latest.unfinished.time) {
    latest.unfinished = count;
  }
}

std::vector<Count> LongWaits::finish() && {
  for (const auto& [key, latest] : latest_) {
    if (latest.unfinished.time > latest.ended) keep(latest.unfinished, key.second);
  }
  std::vector<Count> waits;
  for (const auto& [place, kept] : kept_) waits.insert(waits.end(), kept.begin(), kept.end());
  return waits;
}

void LongWaits::keep(const Count& count, bool runnable) {
  std::vector<Count>& kept = kept_[{count.task, count.leaf, count.callers, runnable,
                                    time_of_wait(count).overlaps(selected_)}];
  if (kept.size() < kLongWaitsPerStack) return kept.push_back(count);
  Count& shortest = *std::ranges::min_element(kept, {}, &Count::longest);
  if (shortest.longest < count.longest) shortest = count;
}

}  // namespace oprof
