// How much an event's weight changed between two profiles, and whether that is more than noise.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/analysis/call_tree.h"
#include "report/analysis/difference.h"

namespace oprof {

// What one row holds on one side.
struct Amount {
  Tally tally;
  double squares = 0;  // Of each run's weight.

  void add_run(Tally run) {
    tally += run;
    squares += static_cast<double>(run.weight) * static_cast<double>(run.weight);
  }
};

enum SideId : std::size_t { kBefore, kAfter };
using Amounts = std::array<Amount, 2>;  // By SideId.

struct Change {
  std::array<Tally, 2> tallies;  // By SideId, of all runs.
  // Weights for each run, or for each second.
  double before = 0;
  double after = 0;
  double noise = 0;  // The largest difference that chance would explain.

  [[nodiscard]] bool empty() const { return tallies[kBefore].empty() && tallies[kAfter].empty(); }
  [[nodiscard]] double difference() const { return after - before; }
  [[nodiscard]] double size() const { return std::abs(difference()); }
  [[nodiscard]] bool is_noise() const { return size() <= noise; }
  // Nothing for what is new.
  [[nodiscard]] std::optional<double> percent() const {
    return before > 0 ? std::optional(100 * difference() / before) : std::nullopt;
  }
  [[nodiscard]] bool grew_by_more_than(double most_percent) const {
    return !is_noise() && percent().value_or(HUGE_VAL) > most_percent;
  }
  // Of a row that varies independently.
  Change& operator+=(const Change& other);
};

struct ComparedSide {
  const Profile* profile = nullptr;
  EventId event = 0;
  double divisor = 1;  // Its runs, or its recorded seconds.
  double period = 0;   // The mean weight of a sample; 0 where nothing was left to chance.
  std::size_t runs = 1;
  std::vector<std::uint32_t> run_of_task;
};

// Runs of a command are compared by their mean total, and anything else by its rate. To tell
// several runs apart, a profile needs Detail::threads.
class ProfileComparison {
 public:
  // Without `whole`, a side is only part of its recording's time.
  ProfileComparison(const Profile& baseline, const Profile& changed, EventPair events, bool whole);

  bool by_rate = false;
  ComparedSide before;
  ComparedSide after;
  double spread_factor = 0;  // Times the runs' standard deviation, it is their noise.

  [[nodiscard]] const ComparedSide& side(SideId id) const { return id == kBefore ? before : after; }
  [[nodiscard]] const Event& event() const { return after.profile->events[after.event]; }
  // What is compared, as a sentence without its full stop.
  [[nodiscard]] std::string describe() const;

  // Calls it for each run of each side, with the filter that selects the event's counts in it.
  void for_each_run(const std::function<void(SideId, const CountFilter&)>& visit) const;
  [[nodiscard]] Change change(const Amounts& amounts) const;
  [[nodiscard]] const Change& total() const { return total_; }

 private:
  [[nodiscard]] Change change(const Amounts& amounts, double standard_errors) const;

  Change total_;
};

// OProfile's measure: the relative change of a row's share of the total.
struct ShareChange {
  std::optional<double> percent;  // Nothing if a side has no samples.
  bool is_noise = false;
};
ShareChange share_change(const Change& row, const Change& total);

}  // namespace oprof
