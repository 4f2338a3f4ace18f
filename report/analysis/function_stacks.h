#pragma once

#include <vector>

#include "report/analysis/frame_tree.h"
#include "report/analysis/functions.h"

namespace oprof {

// The stacks that are asked for, one at a time, as a tree of functions. The profile must outlive
// it.
class FunctionStacks {
 public:
  FunctionStacks(const Profile& profile, Demangling demangling)
      : functions_(profile, demangling), node_of_(profile.stacks.size()) {}

  // The root if it has neither a leaf nor callers. A truncated one starts at kTruncatedFunction.
  FrameTree::NodeId add(LocationId leaf, StackId callers);
  // The same for a sample, whose place is worth a frame even where it is unknown.
  FrameTree::NodeId add_sample(LocationId leaf, StackId callers);

  [[nodiscard]] const Functions& functions() const { return functions_; }
  [[nodiscard]] const FrameTree& tree() const { return tree_; }
  // Outermost first.
  [[nodiscard]] std::vector<FunctionId> frames(FrameTree::NodeId node) const;
  // These two are printable. The second is empty for kTruncatedFunction.
  [[nodiscard]] std::string name(FunctionId function) const;
  [[nodiscard]] std::string image(FunctionId function, bool full_path) const;

 private:
  Functions functions_;
  FrameTree tree_;
  std::vector<FrameTree::NodeId> node_of_;  // By StackId; the root until it is added.
};

}  // namespace oprof
