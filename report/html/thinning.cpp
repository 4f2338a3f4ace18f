#include "report/html/thinning.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "report/analysis/call_tree.h"

namespace oprof::page {
namespace {

constexpr double kLotsOfAnExactFrame = 4;

}  // namespace

StackThinner::StackThinner(Model& model) : model_(model), pruned_(model.frames.size()) {
  model.frames.push_back({.group = "[pruned]"});
}

void StackThinner::thin(double lot) {
  model_.stack_lot = lot;
  const std::vector<NodeId> anchor_of = anchors(kLotsOfAnExactFrame * lot);
  for (Side& side : model_.sides) sample(side, anchor_of, lot);
  rebuild_tree();
  if (!shares_.empty()) return;
  take_totals();  // Only now, as it takes as much memory as the whole tree did.
  rebuild_tree();
}

void StackThinner::drop_names(double share) {
  least_named_ = share;
  rebuild_tree();
}

// For each node, the nearest one at or above it whose total is at least that share.
std::vector<NodeId> StackThinner::anchors(double least) const {
  const FrameTree& tree = model_.tree;
  std::vector<float> totals(tree.size());
  for (const Side& side : model_.sides) {
    for (const Row& row : side.rows) {
      if (row.part != Part::kOnlySelf) totals[row.node] += static_cast<float>(share_of(side, row));
    }
  }
  for (NodeId node = tree.size() - 1; node > 0; --node) totals[tree[node].parent] += totals[node];
  std::vector<NodeId> result(tree.size());
  for (NodeId node = 1; node < tree.size(); ++node) {
    result[node] = totals[node] >= least ? node : result[tree[node].parent];
  }
  return result;
}

// A lot holds stacks below one anchor, so the anchor's total stays what it was.
void StackThinner::sample(Side& side, const std::vector<NodeId>& anchors, double lot) {
  std::vector<Row> rare;
  std::vector<Row> kept;
  for (Row row : side.rows) {
    if (row.part == Part::kOnlySelf || anchors[row.node] == row.node) {
      kept.push_back(row);
      continue;
    }
    if (std::exchange(row.part, Part::kOnlySelf) == Part::kBoth) kept.push_back(row);
    row.part = Part::kOnlyStack;
    row.spot = 0;
    rare.push_back(row);
  }
  // A level's lot also holds for one time, so that its sum is right at any.
  const auto stratum = [&](const Row& row) {
    return std::tuple(row.event, anchors[row.node], row.until, row.until == 0 ? 0 : row.step);
  };
  std::ranges::stable_sort(rare, {}, stratum);
  const std::size_t first_lot = kept.size();
  for (const Row& row : rare) {
    if (kept.size() == first_lot || stratum(kept.back()) != stratum(row) ||
        share_of(side, kept.back()) + share_of(side, row) > lot) {
      kept.push_back(row);
    } else {
      join_lot(kept.back(), row, random_);
    }
  }
  side.rows = std::move(kept);
}

void StackThinner::take_totals() {
  shares_.resize(model_.frames.size());
  for (Side& side : model_.sides) {
    for (const EventId event : side.events) {
      const Functions& functions = *side.functions;
      const CallGraph graph =
          call_graph(functions.size(), top_down_tree(functions, of_event(event)));
      std::vector<Tally>& totals = side.totals.emplace_back(model_.frames.size());
      for (FunctionId id = 1; id < functions.size(); ++id) {
        totals[side.frames[id]] += graph.entries[id].total;
        shares_[side.frames[id]] += percent_of(graph.entries[id].total, graph.total) / 100;
      }
    }
  }
}

// Of the stacks that rows still use. Below "[pruned]" stand the functions that keep their names.
void StackThinner::rebuild_tree() {
  const FrameTree old = std::exchange(model_.tree, {});
  FrameTree& tree = model_.tree;
  std::vector<NodeId> moved(old.size());
  for (const Side& side : model_.sides) {
    for (const Row& row : side.rows) moved[row.node] |= row.part != Part::kOnlySelf ? 1 : 0;
  }
  for (NodeId node = old.size() - 1; node > 0; --node) moved[old[node].parent] |= moved[node];
  moved[FrameTree::kRoot] = FrameTree::kRoot;
  std::vector<bool> named(model_.frames.size(), shares_.empty());
  for (NodeId node = 1; node < old.size(); ++node) {
    if (moved[node] == 0) continue;
    moved[node] = tree.child(moved[old[node].parent], old[node].frame);
    named[old[node].frame] = true;
  }
  const NodeId top = tree.child(FrameTree::kRoot, pruned_);
  for (FrameId frame = 0; frame < shares_.size(); ++frame) {
    if (shares_[frame] <= least_named_) continue;
    named[frame] = true;
    tree.child(top, frame);
  }
  for (Side& side : model_.sides) {
    for (Row& row : side.rows) {
      const FrameId leaf = old[row.node].frame;
      if (row.part != Part::kOnlySelf) {
        row.node = moved[row.node];
      } else {
        row.node = named[leaf] && leaf != pruned_ ? tree.child(top, leaf) : top;
      }
    }
    merge_rows(side.rows);
  }
}

}  // namespace oprof::page
