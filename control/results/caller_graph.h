// Stacks for the tools that know only each function's own costs, and what each call of it cost.
//
// Where a function has one caller, that is exact. Where it has several, its costs are split in
// proportion to theirs, as gprof does: if `a` and `b` spend 30 and 10 in their calls of `f`, three
// quarters of each line of `f`, and of what `f` calls, go under `a`. Totals stay exact.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "control/results/results.h"

namespace oprof {

class CallerGraph {
 public:
  using Node = std::uint32_t;                    // A function. They are numbered from 0.
  using Costs = std::span<const std::uint64_t>;  // One for each event.

  CallerGraph(Results& results, std::vector<EventId> events)
      : results_(results), events_(std::move(events)) {}

  // `inlined_into` is the function's own frame, for a leaf in inlined code.
  void add_cost(Node function, LocationId leaf, Costs costs,
                LocationId inlined_into = kUnmappedLocation);
  // A caller that has several sites is shown at `caller_start`, which blames none of its lines.
  void add_call(Node caller, Node callee, LocationId site, LocationId caller_start, Costs costs);

  // With `known_callers`, each node stands for a function under that many callers. Any one path
  // then has the right ones, and stacks end after them.
  void add_counts(TaskId task, std::uint32_t known_callers = 0);

 private:
  using Shares = std::vector<double>;  // One for each event.
  struct Call {
    LocationId site = 0;
    Shares costs;
  };
  struct Leaf {
    LocationId location = 0;
    LocationId inlined_into = 0;
  };
  struct Vertex {
    std::map<Node, Call> callers;
    std::vector<Node> callees;
    std::vector<Leaf> leaves;
    std::vector<std::uint64_t> costs;  // For each leaf, and within that for each event.
  };
  struct Path {
    StackId callers = 0;
    Shares shares;
  };

  Vertex& vertex(Node node);
  void break_cycles();
  void find_paths(Node node, Shares shares);
  void split_costs(const Vertex& function, TaskId task);

  Results& results_;
  std::vector<EventId> events_;
  std::vector<Vertex> vertices_;
  bool has_calls_ = false;
  // The state of find_paths().
  std::uint32_t known_callers_ = 0;
  Shares importance_;  // The function's own share of each event's total.
  std::vector<LocationId> frames_;
  std::vector<Path> paths_;
};

}  // namespace oprof
