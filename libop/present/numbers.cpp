#include "libop/present/numbers.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

double percent_of(Tally part, Tally whole) {
  if (whole.weight == 0) return 0;
  return 100 * static_cast<double>(part.weight) / static_cast<double>(whole.weight);
}

std::string format_percent(double percent) {
  if (percent <= 0) return "      0";
  if (percent <= 0.001) return fmt::format("{:7.1e}", percent);
  // Not fmt, which takes five times as long here: a call graph has tens of thousands of these.
  std::array<char, 32> digits{};
  for (int decimals = 4;; --decimals) {
    char* end =
        std::to_chars(digits.begin(), digits.end(), percent, std::chars_format::fixed, decimals)
            .ptr;
    const auto length = static_cast<std::size_t>(end - digits.data());
    if (length <= 7 || decimals == 0)
      return std::string(length < 7 ? 1 : 0, ' ').append(digits.data(), end);
  }
}

std::optional<double> parse_percent(std::string_view text) {
  text = trim(text);
  if (text.ends_with('%')) text.remove_suffix(1);
  const std::optional<double> percent = parse_decimal(trim(text));
  return percent && std::isfinite(*percent) && *percent >= 0 ? percent : std::nullopt;
}

double parse_threshold(const std::string& text) {
  const std::optional<double> percent = parse_percent(text);
  if (!percent || *percent > 100) {
    throw Error(fmt::format("--threshold does not take \"{}\"", text),
                "give a percentage from 0 to 100");
  }
  return *percent;
}

std::string format_weight(std::uint64_t weight, Unit unit) {
  if (unit == Unit::kNanoseconds) return format_duration(static_cast<Nanoseconds>(weight));
  return unit == Unit::kBytes ? format_size(weight) : std::to_string(weight);
}

std::uint64_t Scale::value(Tally tally) const {
  if (by_weight) return tally.weight;
  if (!rate_varied || total.weight == 0) return tally.samples;
  const long double share = static_cast<long double>(tally.weight) / total.weight;
  return std::llround(share * total.samples);
}

std::string Scale::format(Tally tally) const {
  return by_weight ? format_weight(tally.weight, weight_unit) : std::to_string(value(tally));
}

std::uint64_t Scale::period() const {
  if (by_weight || total.samples == 0) return 1;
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
    scale.has_counts = true;
  }
  for (EventId event = 0; event < scales.size(); ++event) {
    const Measure measure = profile.events[event].measure;
    scales[event].weight_unit = measure.unit;
    if (measure.sampled) continue;
    const bool is_time = measure.unit == Unit::kNanoseconds;
    scales[event] = {.total = scales[event].total,
                     .has_counts = scales[event].has_counts || measure.is_level,
                     .by_weight = true,
                     .weight_unit = measure.unit,
                     .unit = unit_name(measure.unit),
                     .title = is_time                        ? "Time"
                              : measure.unit == Unit::kBytes ? "Size"
                                                             : "Count",
                     .sample_name = is_time                               ? "waits"
                                    : is_heap(profile.events[event].kind) ? "blocks"
                                                                          : "samples"};
    if (profile.events[event].kind == EventKind::kCallTime) scales[event].sample_name = "calls";
    if (profile.events[event].kind == EventKind::kIrqTime) scales[event].sample_name = "interrupts";
  }
  return scales;
}

}  // namespace oprof
