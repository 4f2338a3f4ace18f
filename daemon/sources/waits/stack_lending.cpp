#include "daemon/sources/waits/stack_lending.h"

#include <algorithm>
#include <numeric>

namespace oprof {
namespace {

std::vector<std::size_t> by_length(std::span<const ShortWaits> sums) {
  std::vector<std::size_t> order(sums.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return sums[at].each; });
  return order;
}

double weight_of(std::span<const ShortWaits> sums) {
  double weight = 0;
  for (const ShortWaits& sum : sums) weight += static_cast<double>(sum.weight);
  return std::max(weight, 1.0);
}

}  // namespace

std::vector<std::size_t> match_lenders(std::span<const ShortWaits> borrowers,
                                       std::span<const ShortWaits> lenders) {
  const std::vector<std::size_t> order = by_length(lenders);
  const double scale = weight_of(borrowers) / weight_of(lenders);
  std::vector<std::size_t> chosen(borrowers.size());
  std::size_t turn = 0;
  double owed = scale * static_cast<double>(lenders[order[0]].weight);
  for (const std::size_t at : by_length(borrowers)) {
    const auto weight = static_cast<double>(borrowers[at].weight);
    while (owed < weight / 2 && turn + 1 < order.size()) {
      owed += scale * static_cast<double>(lenders[order[++turn]].weight);
    }
    owed -= weight;
    chosen[at] = order[turn];
  }
  return chosen;
}

}  // namespace oprof
