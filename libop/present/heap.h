// What every report says of a heap profile.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// The mean number of bytes between two samples of a heap event; 0 if it is exact, or another event.
std::uint64_t heap_sample_bytes(const Event& event);

// Whether the count may hold blocks whose free was lost.
inline bool is_unsure(const Catalog& catalog, const Count& count) {
  return find_label(catalog.labels[count.label], kUnsureKey) != nullptr;
}
// A sentence for each event that has such counts.
std::vector<std::string> unsure_notices(const Profile& profile);

}  // namespace oprof
