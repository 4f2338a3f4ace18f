// What a catalog gains between two commits. A writer needs no more, so nobody has to keep the
// rows that are stored.
#pragma once

#include <cstddef>
#include <vector>

#include "libop/model/catalog.h"

namespace oprof {

struct CatalogSize {
  std::size_t strings = 0;
  std::size_t labels = 0;
  std::size_t symbols = 0;
  std::size_t locations = 0;
  std::size_t stacks = 0;

  static CatalogSize of(const Catalog& catalog = {}) {
    return {catalog.strings.size(), catalog.labels.size(), catalog.symbols.size(),
            catalog.locations.size(), catalog.stacks.size()};
  }
};

// For a location that had no symbol when it was added: a JVM writes its map only as it exits.
struct LateName {
  LocationId location = 0;
  SymbolId symbol = 0;
};

struct CatalogGrowth {
  // All of these, since their rows may change.
  std::vector<Event> events;
  std::vector<Image> images;
  // Only the new rows of these.
  std::vector<std::string> strings;
  std::vector<Labels> labels;
  std::vector<Symbol> symbols;
  std::vector<Location> locations;
  std::vector<StackNode> stacks;
  std::vector<LateName> late_names;

  static CatalogGrowth of(const Catalog& catalog, const CatalogSize& since = CatalogSize::of());
  void append(CatalogGrowth later);
  [[nodiscard]] CatalogSize added_to(const CatalogSize& size) const;
};

}  // namespace oprof
