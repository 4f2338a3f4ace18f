#include "report/analysis/call_tree.h"

#include <algorithm>

#include "libop/base/id_index.h"

namespace oprof {
namespace {

using NodeId = CallTree::NodeId;

class TreeGrower {
 public:
  NodeId child(NodeId parent, FunctionId function) {
    const auto fresh = static_cast<NodeId>(tree_.nodes.size());
    const NodeId id = index_.find_or_add(mix_hash(parent, function), fresh, [&](NodeId known) {
      return tree_.nodes[known].parent == parent && tree_.nodes[known].function == function;
    });
    if (id == fresh) tree_.nodes.push_back({parent, function});
    return id;
  }

  void add(NodeId node, Tally tally) { tree_.nodes[node].self += tally; }

  CallTree finish() && {
    for (std::size_t id = tree_.nodes.size(); id-- > 0;) {
      CallTree::Node& node = tree_.nodes[id];
      node.total += node.self;
      if (id != CallTree::kRoot) tree_.nodes[node.parent].total += node.total;
    }
    return std::move(tree_);
  }

 private:
  CallTree tree_;
  IdIndex index_;
};

// Finds the node of a stored stack. Stacks share their outer frames, so each is placed only once
// for as long as the part stays the same.
class StackPlacer {
 public:
  StackPlacer(const Profile& profile, const std::vector<std::uint32_t>& frame_of, TreeGrower& tree)
      : profile_(profile), frame_of_(frame_of), tree_(tree), placed_(profile.stacks.size()) {}

  NodeId place(NodeId top, StackId stack) {
    for (; stack >= kStackRoots && placed_[stack].top != top;
         stack = profile_.stacks[stack].parent) {
      pending_.push_back(stack);
    }
    NodeId node = top;
    if (stack >= kStackRoots) {
      node = placed_[stack].node;
    } else if (is_truncated(static_cast<StackEnd>(stack))) {
      node = tree_.child(top, kTruncatedFunction);
    }
    for (; !pending_.empty(); pending_.pop_back()) {
      node = tree_.child(node, frame_of_[profile_.stacks[pending_.back()].location]);
      placed_[pending_.back()] = {top, node};
    }
    return node;
  }

 private:
  struct Placed {
    NodeId top = ~NodeId{0};
    NodeId node = 0;
  };

  const Profile& profile_;
  const std::vector<std::uint32_t>& frame_of_;
  TreeGrower& tree_;
  std::vector<Placed> placed_;
  std::vector<StackId> pending_;
};

void sort_arcs(std::vector<CallGraph::Arc>& arcs) {
  std::ranges::sort(arcs, [](const CallGraph::Arc& a, const CallGraph::Arc& b) {
    return a.tally.weight != b.tally.weight ? a.tally.weight > b.tally.weight
                                            : a.function < b.function;
  });
}

}  // namespace

CountFilter of_event(EventId event) {
  return [event](const Count& count) { return count.event == event; };
}

std::vector<Tally> self_tallies(const Functions& functions, const CountFilter& filter) {
  std::vector<Tally> tallies(functions.size());
  for (const Count& count : functions.profile().counts) {
    if (filter(count)) tallies[functions.at(count.leaf)] += Tally::of(count);
  }
  return tallies;
}

std::vector<std::vector<NodeId>> CallTree::children() const {
  std::vector<std::vector<NodeId>> lists(nodes.size());
  for (NodeId id = 1; id < nodes.size(); ++id) lists[nodes[id].parent].push_back(id);
  for (std::vector<NodeId>& list : lists) {
    std::ranges::sort(list, [this](NodeId a, NodeId b) {
      return std::pair(nodes[b].total.weight, nodes[a].function) <
             std::pair(nodes[a].total.weight, nodes[b].function);
    });
  }
  return lists;
}

CallTree top_down_tree(const Functions& functions, const CountFilter& filter) {
  return top_down_tree(functions.profile(), functions.by_location(), filter);
}

CallTree top_down_tree(const Profile& profile, const std::vector<std::uint32_t>& frame_of,
                       const CountFilter& filter, const CountPart& part_of) {
  TreeGrower tree;
  // By the node that they hang from. The parts' nodes come first, so these ids are few.
  std::vector<std::vector<const Count*>> parts(1);
  for (const Count& count : profile.counts) {
    if (!filter(count)) continue;
    const NodeId top = part_of ? tree.child(CallTree::kRoot, part_of(count)) : CallTree::kRoot;
    if (top >= parts.size()) parts.resize(top + 1);
    parts[top].push_back(&count);
  }
  StackPlacer placer(profile, frame_of, tree);
  for (NodeId top = 0; top < parts.size(); ++top) {
    for (const Count* count : parts[top]) {
      const NodeId caller = placer.place(top, count->callers);
      tree.add(tree.child(caller, frame_of[count->leaf]), Tally::of(*count));
    }
  }
  return std::move(tree).finish();
}

CallTree inverted_tree(const CallTree& top_down, bool has_parts) {
  const std::vector<CallTree::Node>& nodes = top_down.nodes;
  TreeGrower tree;
  std::vector<NodeId> top_of(nodes.size(), CallTree::kRoot);
  const auto is_part = [&](NodeId id) { return has_parts && nodes[id].parent == CallTree::kRoot; };
  for (NodeId id = 1; id < nodes.size(); ++id) {
    top_of[id] =
        is_part(id) ? tree.child(CallTree::kRoot, nodes[id].function) : top_of[nodes[id].parent];
    if (nodes[id].self.empty()) continue;
    NodeId node = top_of[id];
    for (NodeId at = id; at != CallTree::kRoot && !is_part(at); at = nodes[at].parent) {
      node = tree.child(node, nodes[at].function);
    }
    tree.add(node, nodes[id].self);
  }
  return std::move(tree).finish();
}

CallGraph call_graph(const Functions& functions, const CallTree& top_down) {
  return call_graph(functions.size(), top_down);
}

CallGraph call_graph(std::size_t function_count, const CallTree& top_down) {
  const std::vector<CallTree::Node>& nodes = top_down.nodes;
  std::vector<std::pair<FunctionId, FunctionId>> calls;
  std::vector<std::uint32_t> call_of(nodes.size());
  IdIndex index;
  for (NodeId id = 1; id < nodes.size(); ++id) {
    const std::pair call(nodes[nodes[id].parent].function, nodes[id].function);
    call_of[id] = index.intern(calls, call, mix_hash(call.first, call.second));
  }

  // A subtree's total counts only where the function, or the call, is not yet on the path.
  CallGraph graph{std::vector<CallGraph::Entry>(function_count), nodes[CallTree::kRoot].total};
  std::vector<Tally> call_tallies(calls.size());
  std::vector<std::uint32_t> open_functions(function_count);
  std::vector<std::uint32_t> open_calls(calls.size());
  walk_tree(
      top_down.children(),
      [&](NodeId id) {
        const CallTree::Node& node = nodes[id];
        graph.entries[node.function].self += node.self;
        if (open_functions[node.function]++ == 0) graph.entries[node.function].total += node.total;
        if (open_calls[call_of[id]]++ == 0) call_tallies[call_of[id]] += node.total;
        return true;
      },
      [&](NodeId id) {
        --open_functions[nodes[id].function];
        --open_calls[call_of[id]];
      });
  graph.entries[kTruncatedFunction] = {};

  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto [caller, callee] = calls[i];
    if (caller == kTruncatedFunction || callee == kTruncatedFunction) continue;
    graph.entries[caller].callees.push_back({callee, call_tallies[i]});
    graph.entries[callee].callers.push_back({caller, call_tallies[i]});
  }
  for (CallGraph::Entry& entry : graph.entries) {
    sort_arcs(entry.callers);
    sort_arcs(entry.callees);
  }
  return graph;
}

}  // namespace oprof
