#include "report/analysis/call_times.h"

#include <bit>
#include <functional>
#include <tuple>

#include "libop/base/text.h"
#include "libop/model/call_labels.h"

namespace oprof {

std::uint64_t FunctionCalls::percentile(unsigned percent) const {
  std::uint64_t rank = (calls * percent + 99) / 100;
  for (const auto& [least, bucket] : buckets) {
    if (rank > bucket.calls) {
      rank -= bucket.calls;
      continue;
    }
    const double share = static_cast<double>(rank) / static_cast<double>(bucket.calls);
    const std::uint64_t width = std::max(bucket.longest, least) - least;
    return least + static_cast<std::uint64_t>(share * static_cast<double>(width));
  }
  return 0;
}

std::vector<FunctionCalls::Bar> FunctionCalls::histogram() const {
  std::vector<Bar> bars;
  for (const auto& [least, bucket] : buckets) {
    while (bars.empty() || least >= bars.back().to) {
      const std::uint64_t from = bars.empty() ? std::bit_floor(least) : bars.back().to;
      bars.push_back({from, std::max<std::uint64_t>(2 * from, 1)});
    }
    bars.back().calls += bucket.calls;
  }
  return bars;
}

std::vector<FunctionCalls> sum_calls(const Breakdown& breakdown) {
  const Profile& profile = breakdown.profile;
  std::map<std::tuple<GroupId, EventId, FunctionId>, FunctionCalls> sums;
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind != EventKind::kCallTime) continue;
    const Labels& labels = profile.labels[count.label];
    const auto add_to = [&](CallSum& sum) {
      sum.calls += count.samples;
      sum.longest = std::max(sum.longest, count.longest);
      if (find_label(labels, kCalleesKey) == nullptr) sum.self += count.weight;
      if (find_label(labels, kRecursiveKey) == nullptr) sum.in_outermost += count.weight;
    };
    FunctionCalls& sum =
        sums[{breakdown.groups.of(count), count.event, breakdown.functions.at(count.leaf)}];
    add_to(sum);
    add_to(sum.callers[count.callers >= kStackRoots
                           ? breakdown.functions.at(profile.stacks[count.callers].location)
                           : kTruncatedFunction]);
    if (find_label(labels, kUnfinishedKey) != nullptr) sum.unfinished += count.samples;
    const auto least = parse_unsigned(label_value(labels, kCallTimeKey));
    if (least && *least <= INT64_MAX && count.samples != 0) add_to(sum.buckets[*least]);
  }
  std::vector<FunctionCalls> rows;
  rows.reserve(sums.size());
  for (auto& [key, sum] : sums) {
    std::tie(sum.group, sum.event, sum.function) = key;
    rows.push_back(std::move(sum));
  }
  std::ranges::stable_sort(rows, std::greater(), &CallSum::total);
  return rows;
}

}  // namespace oprof
