#include "libop/present/numbers.h"

#include <fmt/core.h>

#include <cmath>

namespace oprof {

double percent_of(Tally part, Tally whole) {
  if (whole.weight == 0) return 0;
  return 100 * static_cast<double>(part.weight) / static_cast<double>(whole.weight);
}

std::string format_percent(double percent) {
  if (percent <= 0) return "      0";
  if (percent <= 0.001) return fmt::format("{:7.1e}", percent);
  const std::string text = fmt::format("{:7.4f}", percent);
  return text.size() > 7 ? fmt::format("{:7.3f}", percent) : text;
}

std::uint64_t Scale::value(Tally tally) const {
  if (waiting) return tally.weight;
  if (!rate_varied || total.weight == 0) return tally.samples;
  const long double share = static_cast<long double>(tally.weight) / total.weight;
  return std::llround(share * total.samples);
}

std::uint64_t Scale::period() const {
  if (waiting || total.samples == 0) return 1;
  return (total.weight + total.samples / 2) / total.samples;
}

std::vector<Scale> scales_of(const Profile& profile) {
  std::vector<Scale> scales(profile.events.size());
  std::vector<std::uint64_t> first_period(scales.size());
  for (const Count& count : profile.counts) {
    Scale& scale = scales[count.event];
    if (scale.total.samples == 0 && count.samples != 0) {
      first_period[count.event] = count.weight / count.samples;
    }
    scale.rate_varied |= count.weight != count.samples * first_period[count.event];
    scale.total += Tally::of(count);
  }
  for (EventId event = 0; event < scales.size(); ++event) {
    scales[event].waiting = profile.events[event].measures_waiting();
    scales[event].rate_varied &= !scales[event].waiting;
  }
  return scales;
}

}  // namespace oprof
