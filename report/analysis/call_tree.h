// Sums over stacks. Each sample counts once in any one number, however often it recurses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/frame_tree.h"
#include "report/analysis/functions.h"

namespace oprof {

// Which counts to sum. They must be of one event.
using CountFilter = std::function<bool(const Count&)>;
CountFilter of_event(EventId event);

inline bool has_stack(const Count& count) {
  return count.callers != stack_root(StackEnd::kNotRecorded);
}
bool has_stacks(const Profile& profile, EventId event);

// By FunctionId. It needs no stacks.
std::vector<Tally> self_tallies(const Functions& functions, const CountFilter& filter);

// A tree with what was counted in each node. The root's total is that of everything.
class CallTree : public FrameTree {
 public:
  struct End {
    NodeId node = 0;
    Tally tally;
  };

  CallTree(FrameTree frames, std::span<const End> ends);

  [[nodiscard]] Tally total(NodeId node) const { return sums_[sums_of_[node]].total; }
  [[nodiscard]] Tally self(NodeId node) const {
    const Sums& sums = sums_[sums_of_[node]];
    return sums.owner == node ? sums.self : Tally{};
  }

  // Depth first below the root, with no recursion: stacks may be thousands of frames deep.
  // enter(NodeId) says whether to go into the node, and if so leave(NodeId) follows its children.
  // Siblings come in the order of before(NodeId, NodeId), or else heaviest first.
  template <typename Enter, typename Leave, typename Before>
  void walk(Enter enter, Leave leave, Before before) const;
  template <typename Enter, typename Leave>
  void walk(Enter enter, Leave leave) const {
    walk(enter, leave, [this](NodeId a, NodeId b) {
      return std::pair(total(b).weight, (*this)[a].frame) <
             std::pair(total(a).weight, (*this)[b].frame);
    });
  }

 private:
  // Most nodes only pass one child's total on, and share that child's entry.
  struct Sums {
    NodeId owner = ~NodeId{0};
    Tally self;
    Tally total;
  };

  Sums& own_sums(NodeId node);
  // The children that do not directly follow their parent, in order of parent.
  [[nodiscard]] std::vector<NodeId> branches() const;

  std::vector<std::uint32_t> sums_of_;
  std::vector<Sums> sums_ = std::vector<Sums>(1);
};

template <typename Enter, typename Leave, typename Before>
void CallTree::walk(Enter enter, Leave leave, Before before) const {
  const std::vector<NodeId> later_children = branches();
  const auto parent_of = [this](NodeId node) { return (*this)[node].parent; };
  std::vector<NodeId> pending;  // The next one is last.
  const auto add_children = [&](NodeId node) {
    const std::size_t first = pending.size();
    if (node + 1 < size() && parent_of(node + 1) == node) pending.push_back(node + 1);
    if (sums_[sums_of_[node]].owner != node && pending.size() != first) return;  // An only child.
    pending.insert(pending.end(), std::ranges::lower_bound(later_children, node, {}, parent_of),
                   std::ranges::upper_bound(later_children, node, {}, parent_of));
    std::ranges::sort(std::span(pending).subspan(first),
                      [&](NodeId a, NodeId b) { return before(b, a); });
  };
  add_children(kRoot);
  for (NodeId at = kRoot; at != kRoot || !pending.empty();) {
    if (pending.empty() || parent_of(pending.back()) != at) {
      leave(std::exchange(at, parent_of(at)));
      continue;
    }
    const NodeId next = pending.back();
    pending.pop_back();
    if (enter(next)) add_children(at = next);
  }
}

// Counts by the node that their stacks hang from.
using CountsByTop = std::map<FrameTree::NodeId, std::vector<const Count*>>;
// Adds the stacks to the tree, and calls placed() with each count and the node of its leaf.
// `frame_of` numbers each location's frame. Truncated stacks get the frame `truncated` first.
void place_stacks(const Profile& profile, const CountsByTop& counts,
                  const std::vector<std::uint32_t>& frame_of, std::uint32_t truncated,
                  FrameTree& tree,
                  const std::function<void(const Count&, FrameTree::NodeId)>& placed);

// Outermost callers first. Truncated stacks hang below a node of kTruncatedFunction.
CallTree top_down_tree(const Functions& functions, const CountFilter& filter);
// The same over other frames than functions: `frame_of` numbers each location's, from 1. Given
// `part_of`, the root's children are parts of the profile, whose number is in `frame`.
using CountPart = std::function<std::uint32_t(const Count&)>;
CallTree top_down_tree(const Profile& profile, const std::vector<std::uint32_t>& frame_of,
                       const CountFilter& filter, const CountPart& part_of = {});
// The root's children are the functions that samples fell in, and theirs are their callers.
// A node's `self` is the stacks that end there.
// A tree that `has_parts` keeps them on top.
CallTree inverted_tree(const CallTree& top_down, bool has_parts = false);

struct CallGraph {
  struct Arc {
    FunctionId function = 0;  // The other end.
    Tally tally;              // Samples whose stack holds this call.
  };
  struct Entry {
    Tally self;
    Tally total;               // Samples whose stack holds the function.
    std::vector<Arc> callers;  // Both are heaviest first.
    std::vector<Arc> callees;
  };
  std::vector<Entry> entries;  // By FunctionId. kTruncatedFunction's stays empty.
  Tally total;
};

CallGraph call_graph(std::size_t function_count, const CallTree& top_down);

// By node: whether it is among the `most` that weight_of() finds heaviest. Of equals, parents come
// first.
std::vector<bool> heaviest_nodes(const FrameTree& tree, std::size_t most,
                                 const std::function<double(FrameTree::NodeId)>& weight_of);

}  // namespace oprof
