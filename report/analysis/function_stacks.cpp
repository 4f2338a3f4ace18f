#include "report/analysis/function_stacks.h"

#include <algorithm>

#include "libop/base/text.h"

namespace oprof {

FrameTree::NodeId FunctionStacks::add(LocationId leaf, StackId callers) {
  if (leaf == kUnmappedLocation && callers < kStackRoots) return FrameTree::kRoot;
  return add_sample(leaf, callers);
}

FrameTree::NodeId FunctionStacks::add_sample(LocationId leaf, StackId callers) {
  const std::vector<StackNode>& stacks = functions_.profile().stacks;
  std::vector<StackId> pending;
  for (; callers >= kStackRoots && node_of_[callers] == FrameTree::kRoot;
       callers = stacks[callers].parent) {
    pending.push_back(callers);
  }
  FrameTree::NodeId node = node_of_[callers];
  if (callers < kStackRoots && is_truncated(static_cast<StackEnd>(callers))) {
    node = tree_.child(FrameTree::kRoot, kTruncatedFunction);
  }
  for (; !pending.empty(); pending.pop_back()) {
    node = tree_.child(node, functions_.at(stacks[pending.back()].location));
    node_of_[pending.back()] = node;
  }
  return tree_.child(node, functions_.at(leaf));
}

std::vector<FunctionId> FunctionStacks::frames(FrameTree::NodeId node) const {
  std::vector<FunctionId> found;
  for (; node != FrameTree::kRoot; node = tree_[node].parent) found.push_back(tree_[node].frame);
  std::ranges::reverse(found);
  return found;
}

std::string FunctionStacks::name(FunctionId function) const {
  return printable(functions_.name(function));
}

std::string FunctionStacks::image(FunctionId function, bool full_path) const {
  if (function == kTruncatedFunction) return {};
  return printable(image_name(functions_.image(function), full_path));
}

}  // namespace oprof
