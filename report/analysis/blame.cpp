#include "report/analysis/blame.h"

#include <algorithm>
#include <tuple>

namespace oprof {

void Blame::add_before(const Count& count, double factor) {
  const double weight = static_cast<double>(count.weight) * factor;
  stacks_.walk(count, [&](FunctionId function, std::size_t) { sums_[function].before += weight; });
}

void Blame::add_after(const Count& count, double factor) {
  const double weight = static_cast<double>(count.weight) * factor;
  stacks_.walk(count, [&](FunctionId function, std::size_t depth) {
    Sums& sums = sums_[function];
    sums.after += weight;
    sums.depth += weight * static_cast<double>(depth);
  });
}

int Blame::distance_from_program(FunctionId function) const {
  const Image& image = functions_.image(function);
  if (!functions_.is_named(function)) return 5;
  // In an interpreter or a virtual machine, the program is the script.
  if (image.kind == ImageKind::kJit || functions_.symbol(function).definition.language != 0) {
    return 0;
  }
  if (image.path == functions_.profile().images[program_].path) return 1;
  if (image.in_kernel()) return 4;
  return image_name(image).starts_with("libc.so") ? 3 : 2;
}

FunctionId Blame::culprit() const {
  constexpr double kMostOfTheGrowth = 0.6;
  double most = 0;
  for (const auto& [function, sums] : sums_) most = std::max(most, sums.after - sums.before);
  std::vector<std::tuple<bool, int, int, double, FunctionId>> suspects;
  for (const auto& [function, sums] : sums_) {
    if (sums.after == 0 || sums.after - sums.before < kMostOfTheGrowth * most) continue;
    const int familiarity = 10 * sums.before > sums.after    ? 2
                            : 100 * sums.before > sums.after ? 1
                                                             : 0;
    suspects.emplace_back(!functions_.is_named(function), familiarity,
                          distance_from_program(function), sums.depth / sums.after, function);
  }
  return suspects.empty() ? kTruncatedFunction : std::get<FunctionId>(std::ranges::min(suspects));
}

}  // namespace oprof
