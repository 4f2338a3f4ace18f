#include "control/ocount/tally.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "events/names.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// A long double holds every 64-bit count exactly.
using Amounts = std::vector<long double>;

struct Series {
  std::map<std::size_t, long double> by_run;  // Only the runs in which it was counted.
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;
};

long double mean_of(const Amounts& amounts) {
  return std::accumulate(amounts.begin(), amounts.end(), 0.0L) / amounts.size();
}

std::optional<double> error_percent_of(const Amounts& amounts) {
  if (amounts.size() < 2) return std::nullopt;
  const long double mean = mean_of(amounts);
  if (mean == 0) return 0;
  long double squares = 0;
  for (const long double amount : amounts) squares += (amount - mean) * (amount - mean);
  return 100 * std::sqrt(squares / (amounts.size() - 1) / amounts.size()) / mean;
}

void add_reading(Series& series, std::size_t run, Reading reading, bool has_two_clocks) {
  // Two clocks never agree exactly, and an event that takes turns loses far more than this.
  if (has_two_clocks && reading.running_ns >= reading.enabled_ns - reading.enabled_ns / 100) {
    reading.enabled_ns = reading.running_ns;
  }
  series.enabled_ns += reading.enabled_ns;
  series.running_ns += reading.running_ns;
  if (reading.running_ns >= reading.enabled_ns) {
    series.by_run[run] += reading.value;
  } else if (reading.running_ns > 0) {
    series.by_run[run] +=
        static_cast<long double>(reading.value) * reading.enabled_ns / reading.running_ns;
  }
}

CountRow row_of(std::size_t event, int id, const Series& series) {
  CountRow row{.event = event, .id = id};
  if (series.running_ns < series.enabled_ns) {
    row.percent_counted = 100.0 * series.running_ns / series.enabled_ns;
  }
  if (series.enabled_ns > 0 && series.running_ns == 0) {
    row.state = CountState::kNotCounted;
    return row;
  }
  Amounts amounts;
  for (const auto& [run, amount] : series.by_run) amounts.push_back(amount);
  row.count = static_cast<std::uint64_t>(std::round(mean_of(amounts)));
  row.error_percent = error_percent_of(amounts);
  return row;
}

// Ratios between the kernel's generic events, under whichever name they were asked for.
class Derivation {
 public:
  Derivation(const std::vector<ResolvedEvent>& events, CountTotal& tally)
      : events_(events), tally_(tally) {}

  void add_rates() {
    if (const auto time = total_of("TIMER"); time && tally_.elapsed > 0) {
      tally_.derived.push_back({"cpus", "CPUs' worth of time", time->count / tally_.elapsed});
    }
    add_ratio("cycles", "TIMER", {"gigahertz", "GHz"});
  }

  void add_ratios() {
    add_ratio("instructions", "cycles", {"instructions_per_cycle", "instructions per cycle"});
    add_percent("cache-misses", "cache-references", "cache_miss", "of cache references missed");
    add_percent("branch-misses", "branches", "branch_miss", "of branches were mispredicted");
    add_percent("stalled-cycles-frontend", "cycles", "frontend_stall",
                "of cycles stalled in the front end");
    add_percent("stalled-cycles-backend", "cycles", "backend_stall",
                "of cycles stalled in the back end");
    for (const std::string cache : {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB"}) {
      std::string key = to_lower(cache) + "_load_miss";
      std::replace(key.begin(), key.end(), '-', '_');
      add_percent(cache + "-load-misses", cache + "-loads", key, "of " + cache + " loads missed");
    }
  }

 private:
  struct Total {
    const Event* event = nullptr;
    double count = 0;
  };

  static bool is(const ResolvedEvent& event, const GenericEvent& generic) {
    if (generic.kind == EventKind::kTimer) return event.event.kind == EventKind::kTimer;
    return !event.encodings.empty() && event.encodings[0].attr.type == generic.type &&
           (event.encodings[0].attr.config & 0xffffffff) == generic.config;
  }

  // With `like`, only an event that covers the same modes.
  [[nodiscard]] std::optional<Total> total_of(std::string_view name,
                                              const Event* like = nullptr) const {
    const GenericEvent& generic = *find_generic_event(name);
    std::optional<Total> total;
    for (const CountRow& row : tally_.rows) {
      const Event& event = events_[row.event].event;
      if (row.state != CountState::kCounted || !is(events_[row.event], generic)) continue;
      // A count from some of the cores says nothing beside one from all of them.
      if (events_[row.event].partial) continue;
      if (like != nullptr && (like->kernel != event.kernel || like->user != event.user)) continue;
      if (!total) total = Total{&event};
      if (total->event == &event) total->count += static_cast<double>(row.count);
    }
    return total;
  }

  void add_ratio(std::string_view part_name, std::string_view whole_name, DerivedFigure figure) {
    const auto part = total_of(part_name);
    const auto whole = part ? total_of(whole_name, part->event) : std::nullopt;
    if (!whole || whole->count == 0) return;
    figure.value = part->count / whole->count * (figure.is_percent ? 100 : 1);
    tally_.derived.push_back(std::move(figure));
  }

  void add_percent(std::string_view part, std::string_view whole, const std::string& key,
                   std::string label) {
    add_ratio(part, whole,
              {.key = key + "_percent", .label = std::move(label), .is_percent = true});
  }

  const std::vector<ResolvedEvent>& events_;
  CountTotal& tally_;
};

}  // namespace

Measurement Measurement::since(const Measurement& earlier) const {
  Measurement added = *this;
  added.elapsed -= earlier.elapsed;
  for (std::size_t i = 0; i < earlier.readings.size(); ++i) {
    added.readings[i].value -= earlier.readings[i].value;
    added.readings[i].enabled_ns -= earlier.readings[i].enabled_ns;
    added.readings[i].running_ns -= earlier.readings[i].running_ns;
  }
  return added;
}

CountTotal tally_runs(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                      const std::vector<Measurement>& runs) {
  std::vector<std::map<int, Series>> series(events.size());
  Amounts times;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    times.push_back(runs[run].elapsed);
    for (const Reading& reading : runs[run].readings) {
      add_reading(series[reading.event][request.separate ? reading.id : kAllIds], run, reading,
                  events[reading.event].partial || events[reading.event].encodings.size() > 1);
    }
  }
  CountTotal tally{.runs = runs.size(),
                   .elapsed = std::llround(mean_of(times)),
                   .elapsed_error_percent = error_percent_of(times)};
  for (std::size_t event = 0; event < events.size(); ++event) {
    if (series[event].empty()) {
      tally.rows.push_back(
          {.event = event, .state = CountState::kNotSupported, .percent_counted = 0});
    }
    for (const auto& [id, one] : series[event]) {
      const CountRow& row = tally.rows.emplace_back(row_of(event, id, one));
      tally.scaled |= row.state == CountState::kCounted && row.percent_counted < 100;
    }
  }
  Derivation derivation(events, tally);
  // A CPU's clock also runs while it is idle, and so says nothing of how busy or fast it was.
  if (!request.counts_cpus()) derivation.add_rates();
  derivation.add_ratios();
  return tally;
}

}  // namespace oprof
