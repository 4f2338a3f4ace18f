#include "report/html/pruning.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <tuple>
#include <type_traits>

#include "report/html/processes.h"
#include "report/html/thinning.h"

namespace oprof::page {
namespace {

constexpr int kMostRounds = 24;
constexpr double kSmallThread = 0.01;
constexpr double kLargestLot = 0.01;
constexpr std::int32_t kMostLevelSteps = 2048;  // More than a page has.

// Deflated bytes, by what each thing costs in a page of a compiler and a database.
struct Cost {
  std::size_t nodes = 0;
  std::size_t names = 0;
  std::size_t rows = 0;
  std::size_t threads = 0;

  [[nodiscard]] std::size_t total() const { return nodes + names + rows + threads; }
};

Cost cost_of(const Model& model) {
  Cost cost{.nodes = model.tree.size() * std::size_t{2}};
  std::vector<bool> used(model.frames.size());
  for (NodeId node = 0; node < model.tree.size(); ++node) used[model.tree[node].frame] = true;
  cost.names = (model.stack_lot > 0 ? 21 : 17) * std::count(used.begin(), used.end(), true);
  for (const Side& side : model.sides) {
    const bool steady =
        std::none_of(side.scales.begin(), side.scales.end(),
                     [](const Scale& scale) { return scale.rate_varied || scale.by_weight; });
    cost.rows += side.rows.size() * (steady ? 4 : 8);
    std::vector<bool> labels(side.profile->labels.size());
    for (const Row& row : side.rows) labels[row.label] = true;
    cost.rows += 12 * std::count(labels.begin(), labels.end(), true);
    cost.threads += 6 * side.threads.size();
    for (const TreeProcess& one : side.processes) {
      cost.threads += 8 + std::min<std::size_t>(one.process.command_line.size(), 400) / 8;
    }
  }
  return cost;
}

// The share that at most this fraction of those that are not 0 exceed.
double cutoff(std::vector<double> shares, double fraction) {
  std::erase(shares, 0.0);
  if (shares.empty()) return 0;
  const auto nth = shares.begin() + static_cast<std::ptrdiff_t>(fraction * shares.size());
  std::nth_element(shares.begin(), nth, shares.end(), std::greater<>());
  return *nth;
}

// The shares of the rows, by what key_of() gives each.
template <typename KeyOf>
auto shares_by(const Side& side, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, Row>, double> shares;
  for (const Row& row : side.rows) {
    if (row.part != Part::kOnlyStack) shares[key_of(row)] += share_of(side, row);
  }
  return shares;
}

template <typename Key>
double median_share(const std::map<Key, double>& shares) {
  std::vector<double> values;
  values.reserve(shares.size());
  for (const auto& [key, share] : shares) values.push_back(share);
  return cutoff(std::move(values), 0.5);
}

bool has_many_levels(const Side& side) {
  return 4 * std::ranges::count_if(side.rows, [](const Row& row) { return row.until != 0; }) >
         std::ssize(side.rows);
}

class Pruner {
 public:
  explicit Pruner(Model& model) : model_(model), thinner_(model) {}

  // So that about this fraction of the call tree is left, in lots of no less than `least`.
  void thin_stacks(double fraction, double least) {
    std::vector<bool> ends(model_.tree.size());
    double all = 0;
    for (const Side& side : model_.sides) {
      for (const Row& row : side.rows) ends[row.node] = row.part != Part::kOnlySelf;
      all += static_cast<double>(side.events.size());
    }
    const auto stacks = static_cast<double>(std::count(ends.begin(), ends.end(), true));
    const double lot = model_.stack_lot > 0 ? model_.stack_lot * std::max(1.25, 1 / fraction)
                                            : all / (fraction * stacks);
    thinner_.thin(std::min(std::max(lot, least), kLargestLot));
  }

  void drop_names() {
    std::vector<double> named = thinner_.shares();
    std::erase_if(named, [&](double share) { return share <= function_cutoff_; });
    function_cutoff_ = std::min(cutoff(std::move(named), 0.5), 0.001);
    thinner_.drop_names(function_cutoff_);
  }

  // The smaller half of the threads, or all small ones, become one for each process. Small
  // processes become one for each program. What stays keeps all of its samples.
  void fold_threads(Side& side, bool all_small) {
    auto tids = shares_by(side, [&](const Row& row) { return side.threads[row.thread].tid; });
    auto processes =
        shares_by(side, [&](const Row& row) { return side.threads[row.thread].process; });
    const double least = all_small ? kSmallThread : std::min(median_share(tids), kSmallThread);
    std::vector<Thread> kept;
    std::vector<std::uint32_t> moved;
    moved.reserve(side.threads.size());
    std::map<Thread, std::uint32_t> numbers;
    std::vector<bool> marked(side.processes.size());
    for (Thread thread : side.threads) {
      if (thread.tid != kNone && tids[thread.tid] <= least) {
        thread_cutoff_ = std::max(thread_cutoff_, tids[thread.tid]);
        thread.tid = kNone;
        thread.name = {};
      }
      if (thread.tid == kNone && processes[thread.process] <= least) thread.process = kNone;
      if (thread.process != kNone) marked[thread.process] = true;
      const auto [found, fresh] = numbers.try_emplace(thread, kept.size());
      if (fresh) kept.push_back(thread);
      moved.push_back(found->second);
    }
    for (Row& row : side.rows) row.thread = moved[row.thread];
    side.threads = std::move(kept);
    keep_processes(side, std::move(marked));
  }

  // The rarer half of them.
  void drop_labels(Side& side) {
    auto shares = shares_by(side, [](const Row& row) { return row.label; });
    const double least = std::min(median_share(shares), 0.001);
    for (Row& row : side.rows) {
      if (row.label == kNoLabel || shares[row.label] > least) continue;
      if (row.part != Part::kOnlyStack) unlabelled_ += share_of(side, row);
      row.label = kNoLabel;
    }
  }

  // A stack that shows up a little in every step makes most of a long profile's rows. Neighbours
  // in time are gathered into lots of up to this share, each at the step of one of its samples,
  // picked at random. Sums over all time stay exact, and those over part of it stay unbiased.
  void gather_in_time(Side& side, double lot) {
    const auto series = [](const Row& row) {
      return std::tie(row.node, row.event, row.thread, row.cpu, row.spot, row.label, row.part);
    };
    std::size_t kept = 0;
    for (const Row& row : side.rows) {
      Row& last = side.rows[kept == 0 ? 0 : kept - 1];
      if (kept == 0 || row.until != 0 || series(last) != series(row) ||
          share_of(side, last) + share_of(side, row) > lot) {
        side.rows[kept++] = row;
        continue;
      }
      join_lot(last, row, random_);
      model_.gathered = true;
    }
    side.rows.resize(kept);
  }

  // Levels get steps of that many, each with what was left at its end. The last stays exact.
  void coarsen_levels(Side& side, std::int32_t steps) {
    for (Row& row : side.rows) {
      if (row.until == 0) continue;
      model_.gathered = true;
      row.step -= row.step % steps;
      row.until =
          row.until > 0 ? row.until / steps * steps : (row.until - steps + 1) / steps * steps;
      if (row.until == static_cast<std::int32_t>(row.step)) row.tally = {};
    }
    std::erase_if(side.rows, [&](const Row& row) {
      return row.tally.empty() && side.profile->events[side.events[row.event]].measure.is_level;
    });
  }

  void merge_cpus(Side& side) {
    for (Row& row : side.rows) {
      merged_cpus_ |= row.cpu > 0;
      row.cpu = kNone;
    }
  }

  [[nodiscard]] std::vector<std::string> summary() const {
    std::vector<std::string> sentences;
    const auto say = [&](double share, fmt::format_string<double> sentence) {
      if (share > 0) sentences.push_back(fmt::format(sentence, 100 * share));
    };
    if (model_.stack_lot > 0) {
      sentences.emplace_back(
          "Rare call paths are shown by a random sample of them, so the flame graph, callers, and "
          "totals under a filter are estimates, marked ≈.");
    }
    if (model_.gathered) sentences.emplace_back("Figures of a selected time are estimates.");
    say(function_cutoff_, "Functions with a total of up to {:.2g}% may be missing.");
    say(thread_cutoff_, "Threads of up to {:.2g}% count only towards their process or program.");
    say(unlabelled_, "Rare objects and wakers, {:.2g}% in all, count as [none].");
    if (merged_cpus_) sentences.emplace_back("CPUs are summed.");
    return sentences;
  }

 private:
  Model& model_;
  StackThinner thinner_;
  double function_cutoff_ = 0;
  double thread_cutoff_ = 0;
  double unlabelled_ = 0;
  std::mt19937_64 random_;  // With its default seed, so one profile always gives one page.
  bool merged_cpus_ = false;
};

}  // namespace

void prune(Model& model, std::size_t budget) {
  Cost cost = cost_of(model);
  if (cost.total() <= budget) return;
  Pruner pruner(model);
  std::int32_t level_steps = 1;
  for (int round = 0; round < kMostRounds && cost.total() > budget; ++round) {
    // Rows are stacks times threads times CPUs times steps. Stacks matter most, so they go last.
    bool many_rows = cost.rows > budget / 2;
    // So that the lots of all events take about a third of the budget, at first.
    const double lot =
        12.0 * model.sides.size() * model.sides[0].events.size() / budget * (1 + round / 4.0);
    const bool many_names = cost.names > budget / 4;
    if (cost.nodes > budget / 3 || many_names || (many_rows && round >= 3)) {
      pruner.thin_stacks(std::min(0.8, budget / 3.0 / cost.nodes),
                         many_rows && round >= 3 ? lot : 0);
      if (many_names || round >= 12) pruner.drop_names();
      cost = cost_of(model);
      many_rows = cost.rows > budget / 2;
    }
    if (many_rows && level_steps < kMostLevelSteps) level_steps *= 2;
    for (Side& side : model.sides) {
      const bool fold_all = many_rows && round >= 1;
      if (fold_all || cost.threads > budget / 6) pruner.fold_threads(side, fold_all);
      if (many_rows && round >= 2) pruner.merge_cpus(side);
      if (many_rows && round >= 4) pruner.drop_labels(side);
      if (many_rows && has_many_levels(side)) pruner.coarsen_levels(side, level_steps);
      merge_rows(side.rows);
      if (many_rows) pruner.gather_in_time(side, lot);
    }
    cost = cost_of(model);
  }
  model.pruning = pruner.summary();
}

}  // namespace oprof::page
