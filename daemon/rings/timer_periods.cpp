#include "daemon/rings/timer_periods.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "libop/base/time.h"

namespace oprof {
namespace {

// The part of the samples that a timer takes. One more timer takes the rest.
struct Share {
  double least;
  double most;
};
// An inherited timer starts afresh in each process, and a short one never reaches a long period.
constexpr Share kInheritedShares[] = {{0.01, 0.04}};
// A CPU's timer also wakes sleepers that are nearly due, and so pulls them into step with itself,
// whatever its period. Three of like rates disturb each other's pull: in a simulation of programs
// that sleep about 1 ms, those whose time is off by 30% fall from 43% with one timer to 9%.
constexpr Share kCpuShares[] = {{0.20, 0.25}, {0.31, 0.35}};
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

std::vector<std::uint64_t> timer_periods(std::uint64_t period, bool inherited) {
  const auto asked = static_cast<double>(period);
  std::span<const Share> shares = kCpuShares;
  if (inherited) shares = kInheritedShares;
  const std::vector<double> periods = likely_periods(asked);
  std::vector<std::uint64_t> best;
  double least = std::numeric_limits<double>::infinity();
  double spread = 0;
  for (int tried = 0; tried < kSharesTried; ++tried) {
    std::vector<std::uint64_t> timers;
    double score = 0;
    double rest = 1;
    const auto add_timer = [&](double share) {
      const double timer = std::round(std::min(asked / share, 0x1p62));
      timers.push_back(static_cast<std::uint64_t>(timer));
      score += unevenness(timer, periods);
      rest -= share;
    };
    for (const Share& share : shares) {
      // Multiples of the golden ratio are spread evenly, and none is round.
      spread = std::fmod(spread + std::numbers::phi, 1.0);
      add_timer(std::lerp(share.least, share.most, spread));
    }
    add_timer(rest);
    if (score >= least) continue;
    least = score;
    best = std::move(timers);
  }
  return best;
}

}  // namespace oprof
