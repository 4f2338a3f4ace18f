#include "report/analysis/call_tree.h"

#include <algorithm>
#include <numeric>

#include "libop/base/id_index.h"

namespace oprof {
namespace {

using NodeId = CallTree::NodeId;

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

bool has_stacks(const Profile& profile, EventId event) {
  const auto shows = [&](const Count& count) { return count.event == event && has_stack(count); };
  return std::ranges::any_of(profile.counts, shows) ||
         std::ranges::any_of(profile.earlier_levels, shows);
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

void place_stacks(const Profile& profile, const CountsByTop& counts,
                  const std::vector<std::uint32_t>& frame_of, std::uint32_t truncated,
                  FrameTree& tree, const std::function<void(const Count&, NodeId)>& placed) {
  tree.reserve(tree.size() + profile.stacks.size() + 2 * profile.counts.size());
  // Stacks share their outer frames, so each stored one is placed only once below each top.
  std::vector<NodeId> node_of(profile.stacks.size());
  std::vector<StackId> pending;
  for (const auto& [top, part] : counts) {
    const NodeId first_of_part = tree.size();
    for (const Count* count : part) {
      StackId stack = count->callers;
      for (; stack >= kStackRoots && node_of[stack] < first_of_part;
           stack = profile.stacks[stack].parent) {
        pending.push_back(stack);
      }
      NodeId node = stack >= kStackRoots ? node_of[stack] : top;
      if (stack < kStackRoots && is_truncated(static_cast<StackEnd>(stack)))
        node = tree.child(top, truncated);
      for (; !pending.empty(); pending.pop_back()) {
        node = tree.child(node, frame_of[profile.stacks[pending.back()].location]);
        node_of[pending.back()] = node;
      }
      placed(*count, tree.child(node, frame_of[count->leaf]));
    }
  }
}

CallTree top_down_tree(const Functions& functions, const CountFilter& filter) {
  return top_down_tree(functions.profile(), functions.by_location(), filter);
}

CallTree top_down_tree(const Profile& profile, const std::vector<std::uint32_t>& frame_of,
                       const CountFilter& filter, const CountPart& part_of) {
  FrameTree tree;
  CountsByTop parts;
  for (const Count& count : profile.counts) {
    if (!filter(count)) continue;
    parts[part_of ? tree.child(CallTree::kRoot, part_of(count)) : CallTree::kRoot].push_back(
        &count);
  }
  std::vector<CallTree::End> ends;
  place_stacks(profile, parts, frame_of, kTruncatedFunction, tree,
               [&](const Count& count, NodeId node) {
                 ends.push_back({node, Tally::of(count)});
               });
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

std::vector<bool> heaviest_nodes(const FrameTree& tree, std::size_t most,
                                 const std::function<double(NodeId)>& weight_of) {
  std::vector<bool> chosen(tree.size(), most >= tree.size() - 1);
  if (chosen[0]) return chosen;
  std::vector<NodeId> nodes(tree.size() - 1);
  std::iota(nodes.begin(), nodes.end(), 1);
  std::ranges::nth_element(nodes, nodes.begin() + static_cast<std::ptrdiff_t>(most), {},
                           [&](NodeId id) { return std::pair(-weight_of(id), id); });
  for (const NodeId id : std::span(nodes).first(most)) chosen[id] = true;
  return chosen;
}

}  // namespace oprof
