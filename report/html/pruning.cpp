#include "report/html/pruning.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <tuple>

#include "report/html/processes.h"

namespace oprof::page {
namespace {

constexpr int kMostRounds = 24;
constexpr double kSmallThread = 0.01;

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
  cost.names = 14 * std::count(used.begin(), used.end(), true);
  for (const Side& side : model.sides) {
    const bool steady =
        std::none_of(side.scales.begin(), side.scales.end(),
                     [](const Scale& scale) { return scale.rate_varied || scale.by_weight; });
    cost.rows += side.rows.size() * (steady ? 4 : 8);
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

class Pruner {
 public:
  explicit Pruner(Model& model) : model_(model), pruned_(model.frames.size()) {
    model.frames.push_back({.group = "[pruned]"});
  }

  // A rare stack keeps its outer frames and its function, with "[pruned]" between them.
  void cut_stacks(bool cut_functions) {
    const FrameTree& old = model_.tree;
    std::vector<double> totals(old.size());
    std::vector<double> selves(model_.frames.size());
    for (const Side& side : model_.sides) {
      for (const Row& row : side.rows) {
        totals[row.node] += share_of(side, row);
        selves[old[row.node].frame] += share_of(side, row);
      }
    }
    for (NodeId node = old.size() - 1; node > 0; --node) totals[old[node].parent] += totals[node];
    const double least = std::max(cutoff(totals, 0.5), 1.5 * stack_cutoff_);
    stack_cutoff_ = std::min(least, 0.01);
    if (cut_functions) function_cutoff_ = std::min(cutoff(selves, 0.5), 0.001);

    FrameTree tree;
    std::vector<NodeId> moved(old.size());
    for (NodeId node = 1; node < old.size(); ++node) {
      const NodeId parent = moved[old[node].parent];
      if (totals[node] > stack_cutoff_) {
        moved[node] = tree.child(parent, old[node].frame);
      } else {
        moved[node] = tree[parent].frame == pruned_ ? parent : tree.child(parent, pruned_);
      }
    }
    for (Side& side : model_.sides) {
      for (Row& row : side.rows) {
        const FrameId leaf = old[row.node].frame;
        const bool cut = totals[row.node] <= stack_cutoff_;
        row.node = moved[row.node];
        if (cut && leaf != pruned_ && selves[leaf] > function_cutoff_) {
          row.node = tree.child(row.node, leaf);
        }
      }
    }
    model_.tree = std::move(tree);
  }

  // The smaller half of the threads, or all small ones, become one for each program.
  void fold_threads(Side& side, bool all_small) {
    std::vector<double> shares(side.threads.size());
    for (const Row& row : side.rows) {
      if (side.threads[row.thread].tid != kNone) shares[row.thread] += share_of(side, row);
    }
    const double least = all_small ? kSmallThread : std::min(cutoff(shares, 0.5), kSmallThread);
    std::vector<Thread> kept;
    std::vector<std::uint32_t> moved(shares.size());
    std::map<std::pair<std::string_view, bool>, std::uint32_t> folded;
    std::vector<bool> marked(side.processes.size());
    for (std::size_t at = 0; at < shares.size(); ++at) {
      const Thread& thread = side.threads[at];
      if (shares[at] > least) {
        moved[at] = kept.size();
        kept.push_back(thread);
        if (thread.process != kNone) marked[thread.process] = true;
        continue;
      }
      const auto [found, fresh] = folded.try_emplace({thread.program, thread.idle}, kept.size());
      if (fresh) kept.push_back({.program = thread.program, .idle = thread.idle});
      moved[at] = found->second;
      thread_cutoff_ = std::max(thread_cutoff_, shares[at]);
    }
    for (Row& row : side.rows) row.thread = moved[row.thread];
    side.threads = std::move(kept);
    keep_processes(side, std::move(marked));
  }

  // A stack that shows up a little in every step makes most of a long profile's rows. Neighbours
  // in time are gathered into lots of up to this share, each at the step of one of its samples,
  // picked at random. Sums over all time stay exact, and those over part of it stay unbiased.
  void gather_in_time(Side& side, double lot) {
    const auto series = [](const Row& row) {
      return std::tie(row.node, row.event, row.thread, row.cpu, row.spot);
    };
    std::size_t kept = 0;
    for (const Row& row : side.rows) {
      Row& last = side.rows[kept == 0 ? 0 : kept - 1];
      if (kept == 0 || series(last) != series(row) ||
          share_of(side, last) + share_of(side, row) > lot) {
        side.rows[kept++] = row;
        continue;
      }
      last.tally += row.tally;
      if (random_() % std::max<std::uint64_t>(last.tally.weight, 1) < row.tally.weight) {
        last.step = row.step;
      }
      lot_ = lot;
    }
    side.rows.resize(kept);
  }

  void merge_cpus(Side& side) {
    for (Row& row : side.rows) {
      merged_cpus_ |= row.cpu > 0;
      row.cpu = kNone;
    }
  }

  [[nodiscard]] std::vector<std::string> summary() const {
    std::vector<std::string> sentences;
    const auto say = [&](double share, std::string_view things, std::string_view fate) {
      if (share <= 0) return;
      sentences.push_back(fmt::format("{} of up to {:.2g}% {}.", things, 100 * share, fate));
    };
    say(stack_cutoff_, "Call paths", "are shortened to [pruned], so callers' totals may be low");
    say(function_cutoff_, "Functions", "may have lost their names");
    say(thread_cutoff_, "Threads", "count only towards their program");
    say(lot_, "Samples are gathered into lots", "each, so shares in a selected time are estimates");
    if (merged_cpus_) sentences.emplace_back("CPUs are summed.");
    return sentences;
  }

 private:
  Model& model_;
  FrameId pruned_;
  double stack_cutoff_ = 0;
  double function_cutoff_ = 0;
  double thread_cutoff_ = 0;
  double lot_ = 0;
  std::mt19937_64 random_;  // With its default seed, so one profile always gives one page.
  bool merged_cpus_ = false;
};

}  // namespace

void prune(Model& model, std::size_t budget) {
  Cost cost = cost_of(model);
  if (cost.total() <= budget) return;
  Pruner pruner(model);
  for (int round = 0; round < kMostRounds && cost.total() > budget; ++round) {
    // Rows are stacks times threads times CPUs times steps. Stacks matter most, so they go last.
    const bool many_rows = cost.rows > budget / 2;
    if (cost.nodes + cost.names > budget / 3 || (many_rows && round >= 3)) {
      pruner.cut_stacks(cost.names > budget / 4 || round >= 12);
    }
    for (Side& side : model.sides) {
      const bool fold_all = many_rows && round >= 1;
      if (fold_all || cost.threads > budget / 6) pruner.fold_threads(side, fold_all);
      if (many_rows && round >= 2) pruner.merge_cpus(side);
      merge_rows(side.rows);
      // So that the lots of all events take about a third of the budget, at first.
      const double lot =
          12.0 * model.sides.size() * side.events.size() / budget * (1 + round / 4.0);
      if (many_rows) pruner.gather_in_time(side, lot);
    }
    cost = cost_of(model);
  }
  model.pruning = pruner.summary();
}

}  // namespace oprof::page
