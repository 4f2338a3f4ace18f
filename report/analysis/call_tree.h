// Sums over stacks. Each sample counts once in any one number, however often it recurses.
#pragma once

#include <cstdint>
#include <functional>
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

// Outermost callers first. Truncated stacks hang below a node of kTruncatedFunction.
CallTree top_down_tree(const Functions& functions, const CountFilter& filter);
// The root's children are the functions that samples fell in, and theirs are their callers.
// A node's `self` is the stacks that end there.
CallTree inverted_tree(const CallTree& top_down);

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

}  // namespace oprof
