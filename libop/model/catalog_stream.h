#pragma once

#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "libop/model/catalog_builder.h"
#include "libop/model/catalog_growth.h"

namespace oprof {

inline constexpr std::size_t kMostLabelValues = 16'384;

// Numbers a catalog's rows and hands them on, for a recorder whose memory must not grow with them.
// Only the small tables are remembered. Adding the same symbol, location or stack again costs
// space but is harmless, as readers merge equal rows.
class CatalogStream {
 public:
  EventId event(const Event& event) { return small_.event(event); }
  ImageId image(const Image& image) { return small_.image(image); }
  Image& edit_image(ImageId image) { return small_.edit_image(image); }
  StringId string(std::string_view text) { return small_.string(text); }
  // A key's values beyond the first kMostLabelValues become kOtherValue.
  LabelId label(Labels labels) {
    for (Label& label : labels) {
      auto& values = label_values_[label.key];
      const auto [value, is_new] = values.emplace(label.text, label.stack);
      if (!is_new || values.size() <= kMostLabelValues) continue;
      values.erase(value);
      label = {label.key, kOtherValue};
    }
    return small_.label(labels);
  }

  SymbolId add_symbol(Symbol symbol) {
    return add(fresh_.symbols, taken_.symbols, std::move(symbol));
  }
  LocationId add_location(Location location) {
    return add(fresh_.locations, taken_.locations, location);
  }
  StackId add_stack(StackNode node) { return add(fresh_.stacks, taken_.stacks, node); }

  void name(LocationId location, SymbolId symbol) {
    if (location < taken_.locations) return fresh_.late_names.push_back({location, symbol});
    fresh_.locations[location - taken_.locations].symbol = symbol;
  }

  CatalogGrowth take_growth() {
    CatalogSize small_taken = CatalogSize::of();
    small_taken.strings = taken_.strings;
    small_taken.labels = taken_.labels;
    CatalogGrowth growth = std::exchange(fresh_, {});
    growth.append(CatalogGrowth::of(small_.catalog(), small_taken));
    taken_ = growth.added_to(taken_);
    return growth;
  }

 private:
  template <typename Row>
  static std::uint32_t add(std::vector<Row>& fresh, std::size_t taken, Row row) {
    fresh.push_back(std::move(row));
    return static_cast<std::uint32_t>(taken + fresh.size() - 1);
  }

  CatalogBuilder small_;
  std::map<std::string, std::set<std::pair<std::string, StackId>>> label_values_;  // By key.
  CatalogGrowth fresh_;
  CatalogSize taken_ = CatalogSize::of();
};

}  // namespace oprof
