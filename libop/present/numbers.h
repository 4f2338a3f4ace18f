// The numbers that every tool shows for a set of counts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/query/profile.h"

namespace oprof {

// A sum of counts of one event.
struct Tally {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;

  static Tally of(const Count& count) { return {count.samples, count.weight}; }
  [[nodiscard]] bool empty() const { return samples == 0 && weight == 0; }
  Tally& operator+=(Tally other) {
    samples += other.samples;
    weight += other.weight;
    return *this;
  }
  bool operator==(const Tally&) const = default;
};

// From 0 to 100, by weight; 0 of an empty whole.
double percent_of(Tally part, Tally whole);
// Seven characters wide: " 2.6871", "100.000", "      0", "8.9e-04".
std::string format_percent(double percent);

// Turns a Tally into the one number that is shown for it: nanoseconds for a wait, and otherwise
// samples of the event's mean period. At a steady rate those are the samples taken. Where the rate
// changed, they stay in proportion to the weights, and the total is still the samples taken.
struct Scale {
  Tally total;  // Of the event, in the whole profile.
  bool waiting = false;
  bool rate_varied = false;

  [[nodiscard]] std::uint64_t value(Tally tally) const;
  // The weight of one shown sample.
  [[nodiscard]] std::uint64_t period() const;
};

// One for each of the profile's events.
std::vector<Scale> scales_of(const Profile& profile);

}  // namespace oprof
