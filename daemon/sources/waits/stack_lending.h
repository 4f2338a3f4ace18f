// Short waits on many objects, as in a walk over files, leave most totals without an example.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace oprof {

struct ShortWaits {
  std::uint64_t weight = 0;
  std::uint64_t each = 0;  // The length of one of its waits, on average.
};

// For each borrower, the position of the lender whose stack it gets. The lenders share the
// borrowers' time by their weights, and each takes waits about as long as its own, so that calls
// are shared fairly too. There must be a lender.
std::vector<std::size_t> match_lenders(std::span<const ShortWaits> borrowers,
                                       std::span<const ShortWaits> lenders);

}  // namespace oprof
