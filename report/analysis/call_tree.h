// Sums over stacks. Each sample counts once in any one number, however often it recurses.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/functions.h"

namespace oprof {

// Which counts to sum. They must be of one event.
using CountFilter = std::function<bool(const Count&)>;
CountFilter of_event(EventId event);

// By FunctionId. It needs no stacks.
std::vector<Tally> self_tallies(const Functions& functions, const CountFilter& filter);

struct CallTree {
  using NodeId = std::uint32_t;
  static constexpr NodeId kRoot = 0;  // It has no function, and its total is that of everything.

  struct Node {
    NodeId parent = kRoot;  // Always before its children.
    FunctionId function = 0;
    Tally self;
    Tally total;
  };
  std::vector<Node> nodes = std::vector<Node>(1);

  // By NodeId, heaviest first.
  [[nodiscard]] std::vector<std::vector<NodeId>> children() const;
};

// Depth first below the root, with no recursion: stacks may be thousands of frames deep.
// enter(NodeId) says whether to go into the node, and if so leave(NodeId) follows its children.
template <typename Enter, typename Leave>
void walk_tree(const std::vector<std::vector<CallTree::NodeId>>& children, Enter enter,
               Leave leave) {
  std::vector<std::pair<CallTree::NodeId, std::size_t>> path = {{CallTree::kRoot, 0}};
  while (!path.empty()) {
    const CallTree::NodeId node = path.back().first;
    const std::size_t next = path.back().second++;
    if (next == children[node].size()) {
      path.pop_back();
      if (node != CallTree::kRoot) leave(node);
    } else if (enter(children[node][next])) {
      path.emplace_back(children[node][next], 0);
    }
  }
}

// Outermost callers first. Truncated stacks hang below a node of kTruncatedFunction.
CallTree top_down_tree(const Functions& functions, const CountFilter& filter);
// The same over other frames than functions: `frame_of` numbers each location's, from 1. Given
// `part_of`, the root's children are parts of the profile, whose number is in `function`.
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

CallGraph call_graph(const Functions& functions, const CallTree& top_down);
CallGraph call_graph(std::size_t function_count, const CallTree& top_down);

}  // namespace oprof
