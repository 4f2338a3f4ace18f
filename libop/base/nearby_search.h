#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace oprof {

// std::partition_point that first tries its last answer and the place after it. Walking all of a
// binary's functions in order then takes no search at all. Use from one thread at a time.
class NearbySearch {
 public:
  template <typename Row, typename IsBefore>
  auto partition_point(const std::vector<Row>& rows, IsBefore is_before) const {
    if (last_ < rows.size() && is_before(rows[last_])) ++last_;
    const bool still_right = last_ <= rows.size() && (last_ == 0 || is_before(rows[last_ - 1])) &&
                             (last_ == rows.size() || !is_before(rows[last_]));
    if (!still_right) {
      last_ = std::partition_point(rows.begin(), rows.end(), is_before) - rows.begin();
    }
    return rows.begin() + static_cast<std::ptrdiff_t>(last_);
  }

 private:
  mutable std::size_t last_ = 0;
};

}  // namespace oprof
