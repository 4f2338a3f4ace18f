#include "report/analysis/episodes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace oprof {
namespace {

// Both as shares of the usual level.
constexpr double kLeastHeight = 0.5;
constexpr double kRipple = 0.25;
// Thousands of series are tried at thousands of times, so chance must be all but ruled out.
constexpr double kLeastSigmas = 6;
constexpr double kFewestSamples = 15;
constexpr double kLeastSizeOfAPeer = 0.45;
constexpr std::size_t kFewestRepeats = 4;

double series_sum(std::span<const double> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0);
}

double median_of(std::vector<double> numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

// Cuts the steps that lie above the usual level into episodes, however small.
class EpisodeCutter {
 public:
  EpisodeCutter(std::span<const double> excess, double ripple)
      : excess_(excess), ripple_(ripple), taken_(excess.size()) {}

  std::vector<Episode> cut() {
    std::vector<std::size_t> peaks;
    for (std::size_t step = 0; step < excess_.size(); ++step) {
      if (excess_[step] > ripple_) peaks.push_back(step);
    }
    std::ranges::stable_sort(peaks, std::greater(), [&](std::size_t at) { return around(at); });
    std::vector<Episode> episodes;
    for (const std::size_t peak : peaks) {
      if (!taken_[peak]) episodes.push_back(grow(peak));
    }
    std::ranges::sort(episodes, {}, &Episode::begin);
    return join_neighbours(episodes);
  }

  [[nodiscard]] Episode episode(std::size_t begin, std::size_t end) const {
    return {begin, end, series_sum(excess_.subspan(begin, end - begin))};
  }

 private:
  [[nodiscard]] double around(std::size_t step) const {
    return episode(step == 0 ? 0 : step - 1, std::min(step + 2, excess_.size())).height();
  }

  Episode grow(std::size_t peak) {
    Episode grown = episode(peak, peak + 1);
    for (std::size_t length = 0; length != grown.length();) {
      length = grown.length();
      grown = episode(grown.begin - reach(grown, -1), grown.end + reach(grown, 1));
    }
    std::fill_n(taken_.begin() + static_cast<std::ptrdiff_t>(grown.begin), grown.length(), true);
    return grown;
  }

  // How many steps on one side belong to it: those that reach half its height on average. So it
  // crosses a lull only if as much again lies beyond.
  [[nodiscard]] std::size_t reach(const Episode& from, int side) const {
    const double level = std::max(from.height() / 2, ripple_);
    const double hopeless = level * static_cast<double>(std::max<std::size_t>(from.length(), 3));
    const std::size_t room = side < 0 ? from.begin : excess_.size() - from.end;
    std::size_t best = 0;
    double gain = 0;  // Beyond `best`.
    for (std::size_t steps = 1; steps <= room && gain > -hopeless; ++steps) {
      const std::size_t step = side < 0 ? from.begin - steps : from.end + steps - 1;
      if (taken_[step]) break;
      gain += excess_[step] - level;
      if (gain <= 0) continue;
      best = steps;
      gain = 0;
    }
    return best;
  }

  // Where samples are few, chance breaks one episode into several.
  [[nodiscard]] std::vector<Episode> join_neighbours(const std::vector<Episode>& episodes) const {
    const auto clarity = [](const Episode& one) { return one.excess / std::sqrt(one.length()); };
    std::vector<Episode> joined;
    for (const Episode& next : episodes) {
      if (!joined.empty() && next.begin - joined.back().end <= 2) {
        const Episode both = episode(joined.back().begin, next.end);
        if (clarity(both) > std::max(clarity(joined.back()), clarity(next))) {
          joined.back() = both;
          continue;
        }
      }
      joined.push_back(next);
    }
    return joined;
  }

  std::span<const double> excess_;
  double ripple_;
  std::vector<bool> taken_;
};

bool stands_out(const Episode& episode, double usual, const EpisodeRules& rules) {
  if (episode.excess < rules.least_excess || episode.height() < kLeastHeight * usual) return false;
  if (rules.sample_weight == 0) return true;
  const double expected = usual * static_cast<double>(episode.length()) / rules.sample_weight;
  const double more = episode.excess / rules.sample_weight;
  const double seen = std::max(rules.downward ? expected - more : expected + more, 0.0);
  // The square root of a Poisson count has a standard deviation of a half.
  return more >= kFewestSamples &&
         2 * std::abs(std::sqrt(seen) - std::sqrt(expected)) >= kLeastSigmas;
}

// How many of `times` follow `from`, each about a `period` after the last.
std::size_t beats_after(double from, double period, const std::vector<double>& times) {
  for (std::size_t beats = 0;; ++beats) {
    const auto next = std::ranges::find_if(times, [&](double time) {
      return (time - from) * period > 0 &&
             std::abs(time - from - period) <= 1 + std::abs(period) / 10;
    });
    if (next == times.end()) return beats;
    from = *next;
  }
}

// By their beginnings or by their ends, since the recording may cut the first or the last short.
bool is_on_a_beat(const Episode& episode, const std::vector<Episode>& peers) {
  for (const auto edge : {&Episode::begin, &Episode::end}) {
    std::vector<double> times(peers.size());
    std::ranges::transform(peers, times.begin(), edge);
    const auto own = static_cast<double>(episode.*edge);
    for (const double other : times) {
      const std::size_t beats =
          beats_after(own, other - own, times) + beats_after(own, own - other, times);
      if (1 + beats >= kFewestRepeats) return true;
    }
  }
  return false;
}

bool are_common(const std::vector<Episode>& episodes, std::size_t steps) {
  std::size_t covered = 0;
  for (const Episode& episode : episodes) covered += episode.length();
  return episodes.size() >= 20 || (episodes.size() >= 6 && 30 * covered >= steps);
}

}  // namespace

double usual_level(std::span<const double> series) {
  std::vector<double> means(kFewestSteps);
  for (std::size_t part = 0; part < kFewestSteps; ++part) {
    const std::size_t begin = part * series.size() / kFewestSteps;
    const std::size_t length = (part + 1) * series.size() / kFewestSteps - begin;
    means[part] = series_sum(series.subspan(begin, length)) / static_cast<double>(length);
  }
  // A burst may fill most of a recording that was made for it, and leave only the two ends usual.
  const std::span first = std::span(means).first(3);
  const std::span last = std::span(means).last(3);
  const double median = median_of(means);
  const double at_ends = std::max(std::ranges::max(first), std::ranges::max(last));
  return (1 + kLeastHeight) * at_ends < median ? (series_sum(first) + series_sum(last)) / 6
                                               : median;
}

std::vector<Episode> unusual_episodes(std::span<const double> series, double usual,
                                      const EpisodeRules& rules) {
  std::vector<double> excess(series.size());
  std::ranges::transform(series, excess.begin(), [&](double value) {
    return rules.downward ? usual - value : value - usual;
  });
  EpisodeCutter cutter(excess, kRipple * usual);
  const std::vector<Episode> all = cutter.cut();
  std::vector<Episode> unusual;
  for (const Episode& episode : all) {
    if (!stands_out(episode, usual, rules)) continue;
    if (!unusual.empty() && episode.begin < unusual.back().end) continue;
    std::vector<Episode> peers = all;  // It is among them.
    std::erase_if(peers,
                  [&](auto& peer) { return peer.excess < kLeastSizeOfAPeer * episode.excess; });
    if (peers.size() < kFewestRepeats) {
      unusual.push_back(episode);
      continue;
    }
    // Many in a small part of the time are one episode that stutters.
    const Episode whole = cutter.episode(peers.front().begin, peers.back().end);
    if (3 * whole.length() < series.size()) {
      if (stands_out(whole, usual, rules)) unusual.push_back(whole);
    } else if (!are_common(peers, series.size()) && !is_on_a_beat(episode, peers)) {
      unusual.push_back(episode);
    }
  }
  return unusual;
}

}  // namespace oprof
