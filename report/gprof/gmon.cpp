#include "report/gprof/gmon.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "libop/base/text.h"
#include "libop/present/numbers.h"
#include "report/analysis/one_binary.h"

namespace oprof {
namespace {

constexpr std::uint64_t kFullestBin = std::numeric_limits<std::uint16_t>::max();
constexpr std::uint64_t kWidestGap = 4096;
constexpr std::uint64_t kWidestBin = 8;
constexpr char kHistogramTag = 0;
constexpr char kArcTag = 1;

// A location of the target, in link-time addresses.
struct Place {
  std::uint64_t address = 0;
  std::uint64_t function = 0;  // Its start; the address itself where none is known.
  std::uint64_t function_end = 0;
  bool moved = false;    // From a part that gprof passes over, to the start of its function.
  bool unnamed = false;  // gprof has no name for it, so it lies at address 0.
};

std::optional<Place> place_of(const Profile& profile, const GmonTarget& target, LocationId id) {
  const Location& location = profile.locations[id];
  const auto bias = target.load_biases.find(location.image);
  if (bias == target.load_biases.end()) return std::nullopt;
  const std::uint64_t address = location.address - bias->second;
  const Symbol& symbol = profile.symbols[location.symbol];
  const std::uint64_t start = symbol.size == 0 ? address : symbol.start - bias->second;
  const Place own{address, start, start + (symbol.size == 0 ? 2 : symbol.size)};
  if (!target.symbols) return own;
  const std::optional<FunctionRange> charged = target.symbols->charged_for(start);
  if (!charged) return Place{.function_end = kWidestBin, .unnamed = true};
  if (charged->start == start) return own;
  return Place{charged->start, charged->start, charged->end, true};
}

bool is_timed_call(const Profile& profile, const Count& count) {
  return profile.events[count.event].kind == EventKind::kCallTime;
}

bool is_in_histogram(const Profile& profile, const GmonTarget& target, const Count& count) {
  return profile.events[count.event].kind == profile.events[target.event].kind;
}

// What one count in a bin stands for.
struct BinUnit {
  std::uint32_t per_dimension = 1;
  std::string_view dimension = "samples";
  char abbreviation = '1';
  long double per_weight = 1;
};

// gprof takes a whole number of counts a second. Where the real rate is none, counts are scaled.
BinUnit bin_unit(const Event& event, const Scale& scale) {
  const long double per_weight = static_cast<long double>(scale.total.samples) /
                                 std::max<std::uint64_t>(scale.total.weight, 1);
  if (event.measure.unit == Unit::kBytes) return {1, "KiB", 'K', 1.0L / 1024};
  if (!event.weighs_time()) return {.per_weight = per_weight};
  long double rate = scale.by_weight ? 10'000 : per_weight * kSecond;
  if (rate < 100 && std::abs(rate - std::round(rate)) > 0.001) rate *= 100;
  const auto whole = static_cast<std::uint32_t>(std::clamp(std::round(rate), 1.0L, 1e9L));
  return {whole, "seconds", 's', static_cast<long double>(whole) / kSecond};
}

struct Histogram {
  std::uint64_t bin_bytes = 2;
  std::map<std::uint64_t, std::uint64_t> bins;  // By their first address.
};

std::vector<std::pair<Place, Tally>> hot_places(const Profile& profile, const GmonTarget& target,
                                                double threshold) {
  std::vector<std::pair<Place, Tally>> places;
  std::map<std::uint64_t, Tally> functions;
  Tally total;
  for (const Count& count : profile.counts) {
    if (!is_in_histogram(profile, target, count)) continue;
    if (const std::optional<Place> place = place_of(profile, target, count.leaf)) {
      places.emplace_back(*place, Tally::of(count));
      functions[place->function] += Tally::of(count);
      total += Tally::of(count);
    }
  }
  std::erase_if(places, [&](const auto& entry) {
    // In a kernel module, address 0 is a function's.
    return (entry.first.unnamed && target.symbols->lowest() < kWidestBin) ||
           percent_of(functions[entry.first.function], total) < threshold;
  });
  if (places.empty()) {
    throw Error(fmt::format("no function has {}% of the samples", threshold), "lower --threshold");
  }
  return places;
}

// gprof shares a bin among the functions that it touches, so no bin in use may touch two.
Histogram fill_histogram(const std::vector<std::pair<Place, Tally>>& places, const BinUnit& unit) {
  Histogram histogram;
  const bool wide = std::ranges::all_of(places, [](const auto& entry) {
    const Place& place = entry.first;
    const std::uint64_t bin = place.address / kWidestBin * kWidestBin;
    return place.address % 4 == 0 && bin >= place.function &&
           bin + kWidestBin <= place.function_end;
  });
  if (wide) histogram.bin_bytes = kWidestBin;
  for (const auto& [place, tally] : places) {
    std::uint64_t bin = place.address - place.address % histogram.bin_bytes;
    // It rounds a function's odd start down, which takes the last byte from the one before.
    if (bin + 1 == place.function_end && bin > place.function) bin -= 2;
    histogram.bins[bin] += tally.weight;
  }
  // Rounding the running total keeps each function within one count of its true sum.
  std::uint64_t weight = 0;
  std::uint64_t counted = 0;
  for (auto& [address, bin] : histogram.bins) {
    weight += bin;
    bin = std::llround(weight * unit.per_weight) - counted;
    counted += bin;
  }
  return histogram;
}

// By the caller's address and the callee's start. A recursive call counts once in a sample.
using Arcs = std::map<std::pair<std::uint64_t, std::uint64_t>, Tally>;

Arcs find_arcs(const Profile& profile, const GmonTarget& target) {
  Arcs arcs;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> seen;
  for (const Count& count : profile.counts) {
    if (is_timed_call(profile, count)) continue;
    std::optional<Place> callee = place_of(profile, target, count.leaf);
    seen.clear();
    profile.walk(count.callers, [&](LocationId id) {
      const std::optional<Place> caller = place_of(profile, target, id);
      // A function that gprof cannot name is passed over, as if it had been inlined.
      if (caller && caller->unnamed) return;
      const bool within_one =
          caller && callee && callee->moved && caller->function == callee->function;
      if (caller && callee && !callee->unnamed && !within_one) {
        const std::pair functions(caller->function, callee->function);
        if (std::ranges::find(seen, functions) == seen.end()) {
          seen.push_back(functions);
          arcs[{caller->address, callee->function}] += Tally::of(count);
        }
      }
      callee = caller;
    });
  }
  return arcs;
}

// Each timed call, under its own caller. gprof takes no arc from another binary.
Arcs count_calls(const Profile& profile, const GmonTarget& target) {
  Arcs arcs;
  for (const Count& count : profile.counts) {
    if (!is_timed_call(profile, count) || count.callers < kStackRoots) continue;
    const auto callee = place_of(profile, target, count.leaf);
    const auto caller = place_of(profile, target, profile.stacks[count.callers].location);
    if (callee && caller && !callee->unnamed && !callee->moved && !caller->unnamed) {
      arcs[{caller->address, callee->function}] += Tally::of(count);
    }
  }
  return arcs;
}

class GmonWriter {
 public:
  explicit GmonWriter(bool is_64_bit) : address_bytes_(is_64_bit ? 8 : 4) {
    number(1, 4);  // The version.
    out_.append(12, '\0');
  }

  // One record, unless a bin overflows. Then gprof sums repeated records of one range, and we cut
  // the histogram at its gaps, so as to repeat only the stretches that need it.
  void histogram(const Histogram& histogram, const BinUnit& unit) {
    const auto& bins = histogram.bins;
    const bool overflows =
        std::ranges::any_of(bins, [](const auto& bin) { return bin.second > kFullestBin; });
    constexpr std::uint64_t kWidestRecord = 64 << 20;
    Histogram stretch{histogram.bin_bytes};
    for (const auto& bin : bins) {
      const std::uint64_t last = stretch.bins.empty() ? bin.first : stretch.bins.rbegin()->first;
      const bool cut = overflows || last == 0 || bins.rbegin()->first - last > kWidestRecord;
      if (cut && bin.first - last > kWidestGap) {
        records(std::exchange(stretch, {histogram.bin_bytes}), unit);
      }
      stretch.bins.insert(stretch.bins.end(), bin);
    }
    records(std::move(stretch), unit);
  }

  void arc(std::uint64_t caller, std::uint64_t callee, std::uint64_t count) {
    while (count > 0) {
      const auto part = std::min<std::uint64_t>(count, std::numeric_limits<std::int32_t>::max());
      out_ += kArcTag;
      number(caller, address_bytes_);
      number(callee, address_bytes_);
      number(part, 4);
      count -= part;
    }
  }

  std::string finish() && { return std::move(out_); }

 private:
  void records(Histogram stretch, const BinUnit& unit) {
    const std::uint64_t low = stretch.bins.begin()->first;
    const std::uint64_t bin_count = (stretch.bins.rbegin()->first - low) / stretch.bin_bytes + 1;
    for (bool more = true; std::exchange(more, false);) {
      out_ += kHistogramTag;
      number(low, address_bytes_);
      number(low + bin_count * stretch.bin_bytes, address_bytes_);
      number(bin_count, 4);
      number(unit.per_dimension, 4);
      out_.append(unit.dimension).append(15 - unit.dimension.size(), '\0') += unit.abbreviation;
      const std::size_t first_bin = out_.size();
      for (auto& [address, count] : stretch.bins) {
        const std::uint64_t part = std::min(count, kFullestBin);
        out_.resize(first_bin + 2 * ((address - low) / stretch.bin_bytes));
        number(part, 2);
        count -= part;
        more |= count > 0;
      }
    }
  }

  void number(std::uint64_t value, std::size_t bytes) {
    for (; bytes > 0; --bytes, value >>= 8) out_ += static_cast<char>(value & 0xff);
  }

  std::size_t address_bytes_;
  std::string out_ = "gmon";
};

}  // namespace

std::string gmon_file(const Profile& profile, const GmonTarget& target, double threshold) {
  const Scale scale = scales_of(profile)[target.event];
  const BinUnit unit = bin_unit(profile.events[target.event], scale);
  GmonWriter writer(target.is_64_bit);
  writer.histogram(fill_histogram(hot_places(profile, target, threshold), unit), unit);
  const auto is_call = [&](const Count& count) {
    return is_timed_call(profile, count) && place_of(profile, target, count.leaf);
  };
  if (std::ranges::any_of(profile.counts, is_call)) {
    for (const auto& [ends, tally] : count_calls(profile, target)) {
      writer.arc(ends.first, ends.second, tally.samples);
    }
    return std::move(writer).finish();
  }
  for (const auto& [ends, tally] : find_arcs(profile, target)) {
    writer.arc(ends.first, ends.second,
               scale.by_weight ? std::llround(tally.weight * unit.per_weight) : scale.value(tally));
  }
  return std::move(writer).finish();
}

std::string gmon_symbol_table(const Profile& profile, const GmonTarget& target) {
  constexpr std::size_t kLongestName = 960;  // gprof reads lines into a fixed buffer.
  std::map<std::uint64_t, std::string> names;
  for (LocationId id = 0; id < profile.locations.size(); ++id) {
    const std::optional<Place> place = place_of(profile, target, id);
    if (!place) continue;
    const std::string& name = profile.symbols[profile.locations[id].symbol].name;
    std::string word = printable(name).substr(0, kLongestName);
    std::ranges::replace(word, ' ', '_');
    names[place->function] = word.empty() ? fmt::format("[{:#x}]", place->function) : word;
    // To gprof a function reaches to the next symbol.
    names.try_emplace(place->function_end, "[unsampled]");
  }
  std::string table;
  for (const auto& [address, name] : names) table += fmt::format("{:016x} T {}\n", address, name);
  return table;
}

std::optional<std::string> unnamed_code_warning(const Profile& profile, const GmonTarget& target) {
  constexpr std::size_t kMostNames = 3;
  Tally total;
  Tally unnamed;
  WeightsByName weights;
  for (const Count& count : profile.counts) {
    if (!is_in_histogram(profile, target, count)) continue;
    const std::optional<Place> place = place_of(profile, target, count.leaf);
    if (place) total += Tally::of(count);
    if (!place || !place->unnamed) continue;
    unnamed += Tally::of(count);
    const std::string& name = profile.symbols[profile.locations[count.leaf].symbol].name;
    weights[name.empty() ? "code without a symbol" : name] += count.weight;
  }
  if (weights.empty()) return std::nullopt;
  return fmt::format(
      "gprof has no name for {:.1f}% of the samples, such as those in {}, and charges them to no "
      "function; to see them, add --symbol-table=FILE, and run gprof -S FILE",
      percent_of(unnamed, total), join(hottest_names(weights, kMostNames), ", "));
}

}  // namespace oprof
