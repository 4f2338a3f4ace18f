#pragma once

#include <cstdint>
#include <vector>

#include "libop/base/id_index.h"

namespace oprof {

// The id of the tree's node {parent, key}, appended if there is none. The first `roots` nodes have
// no parent.
//
// Most nodes of deep stacks are added right after their parent. Those are found by that position
// and take no room in the index, which then grows with the stacks and not with their frames.
template <typename Node>
std::uint32_t intern_child(std::vector<Node>& nodes, IdIndex& index, std::uint32_t parent,
                           std::uint32_t key, std::uint32_t roots = 1) {
  const Node child{parent, key};
  if (parent >= roots) {
    const std::uint32_t next = parent + 1;
    if (next == nodes.size()) nodes.push_back(child);
    if (nodes[next] == child) return next;
  }
  return index.intern(nodes, child, mix_hash(parent, key));
}

}  // namespace oprof
