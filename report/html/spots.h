// The instruction that a count is credited to in the page's listings.
#pragma once

#include <cstdint>
#include <vector>

#include "report/html/page_model.h"

namespace oprof::page {

// A sample is credited to where it fell. What was measured, as a wait is, always ends in the same
// few functions of the kernel or a library, so it goes to the place in the program that led there.
class Spots {
 public:
  Spots(const Model& model, const Side& side, Sources* sources);

  [[nodiscard]] bool places(EventId event) const { return side_.scales[event].by_weight; }
  [[nodiscard]] LocationId of(const Count& count) const {
    return places(count.event) ? nearer(by_stack_[count.callers], count.leaf) : count.leaf;
  }

 private:
  [[nodiscard]] LocationId nearer(LocationId outer, LocationId inner) const {
    return ranks_[inner] >= ranks_[outer] ? inner : outer;
  }

  const Side& side_;
  std::vector<std::uint8_t> ranks_;  // By LocationId: how surely it is the program's own code.
  std::vector<LocationId> by_stack_;
};

// Numbers the model's spots, and annotates the functions whose spots hold the most.
void add_listings(Model& model, const Side& side, const Spots& spots, const PageOptions& options);

}  // namespace oprof::page
