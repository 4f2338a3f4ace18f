#include "daemon/rings/timer_periods.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "libop/base/time.h"

namespace oprof {
namespace {

// The second timer's share stays small, since a short process never reaches its long period.
constexpr double kLeastSecondShare = 0.01;
constexpr double kMostSecondShare = 0.04;
constexpr int kSharesTried = 48;
constexpr int kHarmonics = 24;

// The periods that programs are likely to keep: round ones, a display's, and the one asked for.
std::vector<double> likely_periods(double asked) {
  std::vector<double> periods = {asked, kSecond / 60.0, kSecond / 300.0};
  for (Nanoseconds decade = 10 * kMicrosecond; decade < kSecond; decade *= 10) {
    for (const double factor : {2.0, 2.5, 4.0, 5.0, 10.0}) {
      periods.push_back(factor * static_cast<double>(decade));
    }
  }
  return periods;
}

// Grows with the samples that a timer needs to cover each period evenly. That takes long where a
// few of its steps come close to a whole number of periods (the Erdős–Turán inequality).
double unevenness(double timer, const std::vector<double>& periods) {
  double sum = 0;
  for (const double period : periods) {
    for (int steps = 1; steps <= kHarmonics; ++steps) {
      const double turns = steps * timer / period;
      const double miss = steps * std::max(std::abs(turns - std::round(turns)), 1e-12);
      sum += 1 / (miss * miss);
    }
  }
  return sum;
}

}  // namespace

std::array<std::uint64_t, 2> timer_periods(std::uint64_t period) {
  const auto asked = static_cast<double>(period);
  const std::vector<double> periods = likely_periods(asked);
  const auto whole = [](double time) { return std::round(std::min(time, 0x1p62)); };
  std::array<std::uint64_t, 2> best{};
  double least = std::numeric_limits<double>::infinity();
  for (int tried = 1; tried <= kSharesTried; ++tried) {
    // Multiples of the golden ratio are spread evenly, and none is round.
    const double share =
        std::lerp(kLeastSecondShare, kMostSecondShare, std::fmod(tried * std::numbers::phi, 1.0));
    const double first = whole(asked / (1 - share));
    const double second = whole(asked / share);
    const double score = unevenness(first, periods) + unevenness(second, periods);
    if (score >= least) continue;
    least = score;
    best = {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(second)};
  }
  return best;
}

}  // namespace oprof
