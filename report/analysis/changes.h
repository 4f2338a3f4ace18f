// The rows of a comparison: by function, call, stack and place of waiting.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "report/analysis/comparison.h"
#include "report/analysis/table.h"

namespace oprof {

// The functions of two profiles under one set of numbers, their frames. Frame 0 is
// kTruncatedFunction.
class MatchedFunctions {
 public:
  // A frame as a row of one side: the changed one, unless only the baseline has samples in it. Its
  // application is the one that it ran in most.
  struct Row {
    SideId side = kAfter;
    RowKey key;
  };

  MatchedFunctions(const Breakdown& baseline, const Breakdown& changed);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] const Row& operator[](std::uint32_t frame) const { return rows_[frame]; }
  [[nodiscard]] const std::vector<std::uint32_t>& by_location(SideId side) const {
    return by_location_[side];
  }

 private:
  std::vector<Row> rows_;
  std::array<std::vector<std::uint32_t>, 2> by_location_;
};

// By frame: what fell in the function itself. It needs no stacks.
std::vector<Amounts> compare_functions(const ProfileComparison& comparison,
                                       const MatchedFunctions& functions);

struct ComparedCalls {
  std::vector<Amounts> self;  // Both are by frame.
  std::vector<Amounts> total;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Amounts> calls;  // By caller and callee.
};
ComparedCalls compare_calls(const ProfileComparison& comparison, const MatchedFunctions& functions);

struct ComparedTree {
  CallTree tree;              // Of both sides together.
  std::vector<Amounts> self;  // Both are by node.
  std::vector<Amounts> total;
};
// tree_of() gives the tree of those counts, in frames that both sides share.
ComparedTree compare_trees(const ProfileComparison& comparison,
                           const std::function<CallTree(SideId, const CountFilter&)>& tree_of);

// By the threads' name, their state and a brief stack. The event is a timer, or OFF_CPU.
using ThreadPlace = std::tuple<std::string, std::string, std::string>;
std::map<ThreadPlace, Amounts> compare_places(const ProfileComparison& comparison,
                                              const Functions& baseline, const Functions& changed);

}  // namespace oprof
