#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/table.h"
#include "report/opannotate/options.h"

namespace oprof {

// A Tally for each column. Those that it lacks are zero.
class Tallies {
 public:
  Tallies() = default;
  explicit Tallies(Cells cells) : columns_(cells.begin(), cells.end()) {}

  [[nodiscard]] Tally operator[](std::size_t column) const {
    return column < columns_.size() ? columns_[column] : Tally();
  }
  [[nodiscard]] bool empty() const { return columns_.empty(); }
  // Counted, and 0 times.
  [[nodiscard]] bool never_ran() const {
    return !empty() && std::ranges::all_of(columns_, &Tally::empty);
  }

  Tallies& operator+=(const Tallies& other);

  // By the first column, then the next. An empty one is the coldest.
  [[nodiscard]] bool hotter_than(const Tallies& other) const {
    if (columns_.empty() || other.columns_.empty()) return !columns_.empty();
    return std::is_gt(compare_weights(columns_, other.columns_));
  }
  // The largest share of any column, from 0 to 100.
  [[nodiscard]] double percent_of(const Tallies& whole) const;

 private:
  std::vector<Tally> columns_;
};

struct SampledFunction {
  const Image* image = nullptr;
  const Symbol* symbol = nullptr;  // Of size 0 for an image's code outside any function.
  std::string name;                // As shown, and printable.
  std::string_view code;           // Its instructions, if it was generated and they were kept.
  Tallies total;
  std::map<std::uint64_t, Tallies> by_address;
  std::map<LocationId, Tallies> by_location;
};

// The selected samples, by function. It points into the Profile.
struct SampledCode {
  const Catalog& catalog;
  std::vector<Scale> scales;        // One for each column: events, or else threads or CPUs.
  std::vector<std::string> header;  // What was counted, and what each column is.
  Readers readers = Readers::kOwner;
  Tallies total;
  std::vector<SampledFunction> functions;  // Hottest first.
};

Detail detail_for(const ListingOptions& options, Separation separation);
// Throws if --include-symbols and --exclude-symbols leave nothing.
SampledCode select_code(const Profile& profile, const ListingOptions& options);

}  // namespace oprof
