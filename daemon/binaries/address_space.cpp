// The mappings are a treap: a search tree that random priorities keep balanced. Copies share its
// nodes, and a change replaces only the shared ones on its way down. So a sample may hold on to
// each state of a process that makes 60,000 mappings, at about 20 nodes a change.
#include "daemon/binaries/address_space.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "daemon/binaries/mapped_code.h"
#include "libop/base/files.h"
#include "libop/base/id_cache.h"

namespace oprof {

struct MappingNode;
using MappingTree = std::shared_ptr<MappingNode>;

struct MappingNode {
  MappingTree lower;
  MappingTree higher;
  Mapping mapping;
  std::uint64_t priority = 0;  // No node below has a higher one.
};

namespace {

MappingTree tree_of(const Mapping& mapping) {
  static const std::uint64_t seed = random_word();
  return std::make_shared<MappingNode>(
      MappingNode{.mapping = mapping, .priority = scramble(mapping.start ^ seed)});
}

template <typename T>
T& unshared(std::shared_ptr<T>& pointer) {
  if (pointer.use_count() > 1) pointer = std::make_shared<T>(*pointer);
  return *pointer;
}

// Takes the mappings that start at `address` or above out of `tree`.
MappingTree split_off(MappingTree& tree, std::uint64_t address) {
  if (!tree) return nullptr;
  MappingNode& node = unshared(tree);
  if (node.mapping.start < address) return split_off(node.higher, address);
  MappingTree above = split_off(node.lower, address);
  MappingTree below = std::exchange(node.lower, std::move(above));
  return std::exchange(tree, std::move(below));
}

// All of `above` lies above all of `tree`.
void append_tree(MappingTree& tree, MappingTree above) {
  if (!above) return;
  if (tree && tree->priority > above->priority) {
    return append_tree(unshared(tree).higher, std::move(above));
  }
  if (tree) {
    MappingNode& node = unshared(above);
    append_tree(tree, std::move(node.lower));
    node.lower = std::move(tree);
  }
  tree = std::move(above);
}

void list_in_order(const MappingTree& tree, std::vector<Mapping>& out) {
  if (!tree) return;
  list_in_order(tree->lower, out);
  out.push_back(tree->mapping);
  list_in_order(tree->higher, out);
}

Mapping part_of(Mapping mapping, std::uint64_t start, std::uint64_t end) {
  mapping.file_offset += start - mapping.start;
  mapping.replaced_offset += start - mapping.start;
  mapping.start = start;
  mapping.end = end;
  return mapping;
}

bool is_plain_memory(const Mapping& mapping) {
  return mapping.code->anonymous && !mapping.replaced;
}

// Appends `mapping`, in pieces that each remember the binary beneath them.
void append_over(const Mapping& mapping, std::span<const Mapping> beneath, MappingTree& out) {
  std::uint64_t done = mapping.start;
  for (const Mapping& old : beneath) {
    if (!mapping.code->may_be_generated || is_plain_memory(old)) continue;
    const std::uint64_t start = std::max(old.start, mapping.start);
    if (done < start) append_tree(out, tree_of(part_of(mapping, done, start)));
    done = std::min(old.end, mapping.end);
    Mapping piece = part_of(mapping, start, done);
    piece.replaced = old.replaced ? old.replaced : old.code;
    piece.replaced_offset =
        (old.replaced ? old.replaced_offset : old.file_offset) + (start - old.start);
    append_tree(out, tree_of(piece));
  }
  if (done < mapping.end) append_tree(out, tree_of(part_of(mapping, done, mapping.end)));
}

}  // namespace

struct AddressSpace::State {
  std::shared_ptr<MappedCode> program;
  std::uint64_t program_origin = 0;  // Where its file would start, by its first mapping.
  MappingTree mappings;              // Disjoint.
  std::uint64_t end = 0;
};

void AddressSpace::map(const Mapping& mapping) {
  if (!mapping.code || mapping.end <= mapping.start) return;
  // A JIT that flips its pages' protection reports the same memory thousands of times.
  const Mapping* here = find(mapping.start);
  if (here != nullptr && mapping.end <= here->end && is_plain_memory(*here) &&
      is_plain_memory(mapping)) {
    return;
  }
  const std::uint64_t start = here != nullptr ? here->start : mapping.start;

  if (!state_) state_ = std::make_shared<State>();
  State& state = unshared(state_);
  if (!state.program && mapping.code->may_be_program) {
    state.program = mapping.code;
    state.program_origin = mapping.start - mapping.file_offset;
  }
  state.end = std::max(state.end, mapping.end);

  MappingTree& tree = state.mappings;
  MappingTree above = split_off(tree, mapping.end);
  std::vector<Mapping> beneath;
  list_in_order(split_off(tree, start), beneath);
  if (start < mapping.start) append_tree(tree, tree_of(part_of(beneath[0], start, mapping.start)));
  append_over(mapping, beneath, tree);
  if (!beneath.empty() && beneath.back().end > mapping.end) {
    append_tree(tree, tree_of(part_of(beneath.back(), mapping.end, beneath.back().end)));
  }
  append_tree(tree, std::move(above));
}

const Mapping* AddressSpace::find(std::uint64_t address) const {
  const MappingNode* node = state_ ? state_->mappings.get() : nullptr;
  while (node != nullptr) {
    if (address >= node->mapping.start && address < node->mapping.end) return &node->mapping;
    node = (address < node->mapping.start ? node->lower : node->higher).get();
  }
  return nullptr;
}

const Mapping* AddressSpace::below(std::uint64_t address) const {
  const Mapping* found = nullptr;
  for (const MappingNode* node = state_ ? state_->mappings.get() : nullptr; node != nullptr;) {
    if (node->mapping.start <= address) found = &node->mapping;
    node = (address < node->mapping.start ? node->lower : node->higher).get();
  }
  return found;
}

MappedCode* AddressSpace::program() const { return state_ ? state_->program.get() : nullptr; }

bool AddressSpace::replaces_program_text(const Mapping& mapping) const {
  return state_ && mapping.replaced && mapping.replaced == state_->program &&
         mapping.start - mapping.replaced_offset == state_->program_origin;
}

std::uint64_t AddressSpace::highest_address() const { return state_ ? state_->end - 1 : 0; }

}  // namespace oprof
