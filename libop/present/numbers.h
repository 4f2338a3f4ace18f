// The numbers that every tool shows for a set of counts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"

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

// "2.5" or "2.5%"; nothing if it is no number, or negative.
std::optional<double> parse_percent(std::string_view text);
// The value of --threshold. Throws Error unless it is from 0 to 100.
double parse_threshold(const std::string& text);

// For people: "412", "1.5 s" or "3.0 MiB".
std::string format_weight(std::uint64_t weight, Unit unit);

// Turns a Tally into the one number that is shown for it. Views ask this, and never an event's
// kind.
//
// Where each weight was measured, as a wait's is, the number is the weight. For a sampled event it
// is samples of the mean period: at a steady rate, the samples taken. Where the rate changed, they
// stay in proportion to the weights, and the total is still the samples taken.
struct Scale {
  Tally total;              // Of the event, in the whole profile.
  bool has_counts = false;  // Though they may all be 0, as for lines that never ran.
  bool by_weight = false;
  bool rate_varied = false;
  Unit weight_unit = Unit::kEvents;
  std::string_view unit = "samples";         // Of value().
  std::string_view title = "Samples";        // Of a column of format().
  std::string_view sample_name = "samples";  // What Tally::samples counts.

  [[nodiscard]] std::uint64_t value(Tally tally) const;
  // For people: "412", or "1.5 s".
  [[nodiscard]] std::string format(Tally tally) const;
  // The weight of one shown sample.
  [[nodiscard]] std::uint64_t period() const;
};

// One for each of the profile's events.
std::vector<Scale> scales_of(const Profile& profile);

}  // namespace oprof
