// Finds where a series of numbers, one for each step of time, leaves its usual level.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace oprof {

// With fewer steps, nothing can be called usual.
inline constexpr std::size_t kFewestSteps = 15;

struct Episode {
  std::size_t begin = 0;
  std::size_t end = 0;
  double excess = 0;  // The sum of its distances from the usual level.

  [[nodiscard]] std::size_t length() const { return end - begin; }
  [[nodiscard]] double height() const { return excess / static_cast<double>(length()); }
};

struct EpisodeRules {
  bool downward = false;
  double least_excess = 0;
  double sample_weight = 0;  // 0 if the numbers were measured, and have no sampling noise.
};

// The median of the means of kFewestSteps equal parts. Unlike the median of the steps, it is right
// for a load that is sparse or periodic; unlike their mean, a burst does not move it.
double usual_level(std::span<const double> series);

// Those that are at least 1.5 times the usual level, or at most half of it, by more than chance.
// One is left out if the series has others like it at regular times, or all the time.
std::vector<Episode> unusual_episodes(std::span<const double> series, double usual,
                                      const EpisodeRules& rules);

}  // namespace oprof
