#include "daemon/images/address_space.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <span>
#include <vector>

#include "daemon/images/mapped_code.h"

namespace oprof {
namespace {

constexpr std::size_t kUsualMappings = 4;  // A program, its loader, the vdso and the C library.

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
void append_over(const Mapping& mapping, std::span<const Mapping> beneath,
                 std::vector<Mapping>& out) {
  std::uint64_t done = mapping.start;
  for (const Mapping& old : beneath) {
    if (!mapping.code->may_be_generated || is_plain_memory(old)) continue;
    const std::uint64_t start = std::max(old.start, mapping.start);
    if (done < start) out.push_back(part_of(mapping, done, start));
    done = std::min(old.end, mapping.end);
    Mapping& piece = out.emplace_back(part_of(mapping, start, done));
    piece.replaced = old.replaced ? old.replaced : old.code;
    piece.replaced_offset =
        (old.replaced ? old.replaced_offset : old.file_offset) + (start - old.start);
  }
  if (done < mapping.end) out.push_back(part_of(mapping, done, mapping.end));
}

}  // namespace

struct AddressSpace::State {
  std::shared_ptr<MappedCode> program;
  boost::container::small_vector<Mapping, kUsualMappings> mappings;  // Sorted and disjoint.
};

void AddressSpace::map(const Mapping& mapping) {
  if (!mapping.code || mapping.end <= mapping.start) return;
  // A JIT that flips its pages' protection reports the same memory thousands of times.
  const Mapping* here = find(mapping.start);
  if (here != nullptr && mapping.end <= here->end && is_plain_memory(*here) &&
      is_plain_memory(mapping)) {
    return;
  }

  if (!state_) {
    state_ = std::make_shared<State>();
  } else if (state_.use_count() > 1) {
    state_ = std::make_shared<State>(*state_);
  }
  if (!state_->program && mapping.code->may_be_program) state_->program = mapping.code;

  auto& all = state_->mappings;
  const std::span<const Mapping> known(all.data(), all.size());
  const auto first = std::ranges::upper_bound(known, mapping.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(known, mapping.end, {}, &Mapping::start);
  const auto place = all.begin() + (first - known.begin());
  if (first == last) {
    all.insert(place, mapping);
    return;
  }
  std::vector<Mapping> pieces;
  if (first->start < mapping.start) pieces.push_back(part_of(*first, first->start, mapping.start));
  append_over(mapping, {first, last}, pieces);
  if (last[-1].end > mapping.end) pieces.push_back(part_of(last[-1], mapping.end, last[-1].end));
  all.insert(all.erase(place, place + (last - first)), pieces.begin(), pieces.end());
}

const Mapping* AddressSpace::find(std::uint64_t address) const {
  if (!state_) return nullptr;
  const auto found = std::ranges::upper_bound(state_->mappings, address, {}, &Mapping::end);
  return found != state_->mappings.end() && found->start <= address ? &*found : nullptr;
}

MappedCode* AddressSpace::program() const { return state_ ? state_->program.get() : nullptr; }

std::uint64_t AddressSpace::highest_address() const {
  return state_ ? state_->mappings.back().end - 1 : 0;
}

}  // namespace oprof
