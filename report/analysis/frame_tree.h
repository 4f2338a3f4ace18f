#pragma once

#include <cstdint>
#include <vector>

#include "libop/model/intern_child.h"

namespace oprof {

// Stacks that share their first frames. Node 0 is the root, and parents come before their children.
// Stacks that share little make millions of nodes, so a node holds nothing else.
class FrameTree {
 public:
  using NodeId = std::uint32_t;
  static constexpr NodeId kRoot = 0;

  struct Node {
    NodeId parent = kRoot;
    std::uint32_t frame = 0;  // A FunctionId, unless the tree's maker says otherwise.

    bool operator==(const Node&) const = default;
  };

  // Added if it is new.
  NodeId child(NodeId parent, std::uint32_t frame) {
    return intern_child(nodes_, index_, parent, frame);
  }
  // Growing would hold two copies for a moment, while room that is never used costs nothing.
  void reserve(std::size_t nodes) { nodes_.reserve(nodes); }
  // No child may be added after this.
  void rename(NodeId node, std::uint32_t frame) { nodes_[node].frame = frame; }

  [[nodiscard]] const Node& operator[](NodeId node) const { return nodes_[node]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

 private:
  std::vector<Node> nodes_ = std::vector<Node>(1);
  IdIndex index_;
};

}  // namespace oprof
