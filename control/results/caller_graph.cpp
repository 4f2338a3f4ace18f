#include "control/results/caller_graph.h"

#include <algorithm>
#include <cmath>

namespace oprof {
namespace {

constexpr std::size_t kDeepestPath = 512;
// Paths multiply with each level. One with less of any total joins the heaviest beside it.
constexpr double kSmallestPath = 0.001;
// Given to every call, so that an event which none of them has is split evenly.
constexpr double kTokenCost = 1e-9;

}  // namespace

CallerGraph::Vertex& CallerGraph::vertex(Node node) {
  if (node >= vertices_.size()) vertices_.resize(node + 1);
  return vertices_[node];
}

void CallerGraph::add_cost(Node function, LocationId leaf, Costs costs, LocationId inlined_into) {
  Vertex& own = vertex(function);
  own.leaves.push_back({leaf, inlined_into});
  own.costs.insert(own.costs.end(), costs.begin(), costs.end());
}

void CallerGraph::add_call(Node caller, Node callee, LocationId site, LocationId caller_start,
                           Costs costs) {
  has_calls_ = true;
  if (caller == callee) return;
  const auto [at, is_new] = vertex(callee).callers.try_emplace(caller);
  Call& call = at->second;
  call.site = is_new || call.site == site ? site : caller_start;
  call.costs.resize(costs.size(), kTokenCost);
  for (std::size_t event = 0; event < costs.size(); ++event)
    call.costs[event] += static_cast<double>(costs[event]);
  if (is_new) vertex(caller).callees.push_back(callee);
}

// Drops the calls back into a function that is running, as seen from the roots.
void CallerGraph::break_cycles() {
  enum class State : std::uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(vertices_.size());
  std::vector<Node> open;
  for (const bool only_roots : {true, false}) {
    for (Node start = 0; start < vertices_.size(); ++start) {
      if (states[start] != State::kNew || (only_roots && !vertices_[start].callers.empty()))
        continue;
      for (open.push_back(start); !open.empty();) {
        const Node node = open.back();
        std::vector<Node>& callees = vertices_[node].callees;
        states[node] = callees.empty() ? State::kDone : State::kOpen;
        if (callees.empty()) {
          open.pop_back();
          continue;
        }
        const Node callee = callees.back();
        callees.pop_back();
        if (states[callee] == State::kOpen) vertices_[callee].callers.erase(node);
        if (states[callee] == State::kNew) open.push_back(callee);
      }
    }
  }
}

void CallerGraph::find_paths(Node node, Shares shares) {
  const std::map<Node, Call>& callers = vertices_[node].callers;
  if (callers.empty() || frames_.size() == (known_callers_ != 0 ? known_callers_ : kDeepestPath)) {
    const StackEnd end = !callers.empty() ? StackEnd::kDepthLimit
                         : has_calls_     ? StackEnd::kWhole
                                          : StackEnd::kNotRecorded;
    return paths_.push_back({results_.stack(frames_, end), std::move(shares)});
  }
  const auto follow = [&](const auto& call, Shares&& part) {
    frames_.push_back(call.second.site);
    find_paths(call.first, std::move(part));
    frames_.pop_back();
  };
  const auto heaviest =
      std::ranges::max_element(callers, {}, [](const auto& call) { return call.second.costs[0]; });
  if (callers.size() > 1 && known_callers_ == 0) {
    results_.notice(
        "The imported file has calls, but no stacks. The costs of a function with several callers "
        "are split between them by estimate; those of each function and line are exact.");
    Shares per_cost(shares.size());
    for (const auto& [caller, call] : callers) {
      for (std::size_t event = 0; event < shares.size(); ++event)
        per_cost[event] += call.costs[event];
    }
    for (std::size_t event = 0; event < shares.size(); ++event)
      per_cost[event] = shares[event] / per_cost[event];
    for (const auto& call : callers) {
      Shares part = call.second.costs;
      bool matters = frames_.empty();
      for (std::size_t event = 0; event < part.size(); ++event) {
        part[event] *= per_cost[event];
        matters |= part[event] * importance_[event] >= kSmallestPath;
      }
      if (!matters || call.first == heaviest->first) continue;
      for (std::size_t event = 0; event < part.size(); ++event) shares[event] -= part[event];
      follow(call, std::move(part));
    }
  }
  follow(*heaviest, std::move(shares));
}

void CallerGraph::split_costs(const Vertex& function, TaskId task) {
  // What rounding has left each path short of, so that the function's many small costs are split
  // as well as one large one.
  std::vector<double> owed;
  for (std::size_t event = 0; event < events_.size(); ++event) {
    owed.assign(paths_.size(), 0);
    for (std::size_t row = 0; row < function.leaves.size(); ++row) {
      const Leaf& leaf = function.leaves[row];
      const std::uint64_t cost = function.costs[row * events_.size() + event];
      std::uint64_t left = cost;
      for (std::size_t path = 0; cost != 0 && path < paths_.size(); ++path) {
        owed[path] += static_cast<double>(cost) * paths_[path].shares[event];
        const bool takes_rest =
            path + 1 == paths_.size() || owed[path] >= static_cast<double>(left);
        const std::uint64_t part =
            takes_rest ? left : static_cast<std::uint64_t>(std::round(std::max(owed[path], 0.0)));
        if (part == 0) continue;
        owed[path] -= static_cast<double>(part);
        left -= part;
        StackId callers = paths_[path].callers;
        if (leaf.inlined_into != 0) callers = results_.stack(callers, leaf.inlined_into);
        results_.add(events_[event], task, leaf.location, callers, part);
      }
    }
  }
}

void CallerGraph::add_counts(TaskId task, std::uint32_t known_callers) {
  known_callers_ = known_callers;
  if (known_callers == 0) break_cycles();
  const auto add_own_costs = [&](Shares& sums, const Vertex& function) {
    for (std::size_t at = 0; at < function.costs.size(); ++at)
      sums[at % sums.size()] += static_cast<double>(function.costs[at]);
  };
  Shares totals(events_.size(), kTokenCost);
  for (const Vertex& function : vertices_) add_own_costs(totals, function);
  for (Node node = 0; node < vertices_.size(); ++node) {
    if (vertices_[node].leaves.empty()) continue;
    importance_.assign(events_.size(), 0);
    add_own_costs(importance_, vertices_[node]);
    for (std::size_t event = 0; event < totals.size(); ++event) importance_[event] /= totals[event];
    paths_.clear();
    find_paths(node, Shares(events_.size(), 1));
    split_costs(vertices_[node], task);
  }
}

}  // namespace oprof
