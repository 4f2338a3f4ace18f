#include "report/analysis/call_tree.h"

#include <algorithm>

#include "libop/base/id_index.h"

namespace oprof {
namespace {

using NodeId = CallTree::NodeId;

// Finds the node of a stored stack. Stacks share their outer frames, so each is placed only once
// for as long as the part stays the same.
class StackPlacer {
 public:
  StackPlacer(const Profile& profile, const std::vector<std::uint32_t>& frame_of, FrameTree& tree)
      : profile_(profile), frame_of_(frame_of), tree_(tree), placed_(profile.stacks.size()) {}

  // Each part may be started only once.
  void start_part(NodeId top) {
    top_ = top;
    first_of_part_ = tree_.size();
  }

  NodeId place(StackId stack) {
    for (; stack >= kStackRoots && placed_[stack] < first_of_part_;
         stack = profile_.stacks[stack].parent) {
      pending_.push_back(stack);
    }
    NodeId node = top_;
    if (stack >= kStackRoots) {
      node = placed_[stack];
    } else if (is_truncated(static_cast<StackEnd>(stack))) {
      node = tree_.child(top_, kTruncatedFunction);
    }
    for (; !pending_.empty(); pending_.pop_back()) {
      node = tree_.child(node, frame_of_[profile_.stacks[pending_.back()].location]);
      placed_[pending_.back()] = node;
    }
    return node;
  }

 private:
  const Profile& profile_;
  const std::vector<std::uint32_t>& frame_of_;
  FrameTree& tree_;
  NodeId top_ = CallTree::kRoot;
  NodeId first_of_part_ = 0;
  std::vector<NodeId> placed_;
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

CallTree::CallTree(FrameTree frames, std::span<const End> ends)
    : FrameTree(std::move(frames)), sums_of_(size()) {
  for (const End& end : ends) {
    Sums& sums = own_sums(end.node);
    sums.self += end.tally;
    sums.total += end.tally;
  }
  for (NodeId node = size() - 1; node != kRoot; --node) {
    const NodeId parent = (*this)[node].parent;
    if (sums_of_[parent] == 0) {
      sums_of_[parent] = sums_of_[node];
    } else {
      const Tally part = total(node);
      own_sums(parent).total += part;
    }
  }
}

CallTree::Sums& CallTree::own_sums(NodeId node) {
  if (sums_[sums_of_[node]].owner != node) {
    sums_.push_back({.owner = node, .total = total(node)});
    sums_of_[node] = static_cast<std::uint32_t>(sums_.size() - 1);
  }
  return sums_[sums_of_[node]];
}

std::vector<NodeId> CallTree::branches() const {
  std::vector<NodeId> nodes;
  for (NodeId node = 1; node < size(); ++node) {
    if ((*this)[node].parent != node - 1) nodes.push_back(node);
  }
  std::ranges::sort(nodes, {}, [this](NodeId node) { return (*this)[node].parent; });
  return nodes;
}

CallTree top_down_tree(const Functions& functions, const CountFilter& filter) {
  return top_down_tree(functions.profile(), functions.by_location(), filter);
}

CallTree top_down_tree(const Profile& profile, const std::vector<std::uint32_t>& frame_of,
                       const CountFilter& filter, const CountPart& part_of) {
  FrameTree tree;
  tree.reserve(profile.stacks.size() + 2 * profile.counts.size());
  // By the node that they hang from. The parts' nodes come first, so these ids are few.
  std::vector<std::vector<const Count*>> parts(1);
  for (const Count& count : profile.counts) {
    if (!filter(count)) continue;
    const NodeId top = part_of ? tree.child(CallTree::kRoot, part_of(count)) : CallTree::kRoot;
    if (top >= parts.size()) parts.resize(top + 1);
    parts[top].push_back(&count);
  }
  std::vector<CallTree::End> ends;
  StackPlacer placer(profile, frame_of, tree);
  for (NodeId top = 0; top < parts.size(); ++top) {
    placer.start_part(top);
    for (const Count* count : parts[top]) {
      const NodeId caller = placer.place(count->callers);
      ends.push_back({tree.child(caller, frame_of[count->leaf]), Tally::of(*count)});
    }
  }
  return {std::move(tree), ends};
}

CallTree inverted_tree(const CallTree& top_down, bool has_parts) {
  FrameTree tree;
  tree.reserve(top_down.size());
  std::vector<CallTree::End> ends;
  std::vector<std::uint32_t> frames;
  for (NodeId id = 1; id < top_down.size(); ++id) {
    if (top_down.self(id).empty()) continue;
    frames.clear();
    for (NodeId at = id; at != CallTree::kRoot; at = top_down[at].parent) {
      frames.push_back(top_down[at].frame);
    }
    if (has_parts) std::rotate(frames.begin(), frames.end() - 1, frames.end());
    NodeId node = CallTree::kRoot;
    for (const std::uint32_t frame : frames) node = tree.child(node, frame);
    ends.push_back({node, top_down.self(id)});
  }
  return {std::move(tree), ends};
}

CallGraph call_graph(const Functions& functions, const CallTree& top_down) {
  return call_graph(functions.size(), top_down);
}

CallGraph call_graph(std::size_t function_count, const CallTree& top_down) {
  CallGraph graph{std::vector<CallGraph::Entry>(function_count), top_down.total(CallTree::kRoot)};
  std::vector<std::pair<FunctionId, FunctionId>> calls;
  IdIndex index;
  std::vector<Tally> call_tallies;
  // A subtree's total counts only where the function, or the call, is not yet on the path.
  std::vector<std::uint32_t> open_functions(function_count);
  std::vector<std::uint32_t> open_calls;
  std::vector<std::uint32_t> path;
  top_down.walk(
      [&](NodeId id) {
        const auto [parent, function] = top_down[id];
        const FunctionId caller = top_down[parent].frame;
        path.push_back(index.intern(calls, {caller, function}, mix_hash(caller, function)));
        call_tallies.resize(calls.size());
        open_calls.resize(calls.size());
        graph.entries[function].self += top_down.self(id);
        if (open_functions[function]++ == 0) graph.entries[function].total += top_down.total(id);
        if (open_calls[path.back()]++ == 0) call_tallies[path.back()] += top_down.total(id);
        return true;
      },
      [&](NodeId id) {
        --open_functions[top_down[id].frame];
        --open_calls[path.back()];
        path.pop_back();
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
