#include "libop/model/catalog_growth.h"

#include <iterator>
#include <utility>

namespace oprof {
namespace {

template <typename Row>
std::vector<Row> rows_from(const std::vector<Row>& rows, std::size_t first) {
  return {rows.begin() + static_cast<std::ptrdiff_t>(first), rows.end()};
}

template <typename Row>
void append_rows(std::vector<Row>& rows, std::vector<Row>& more) {
  if (rows.empty()) return rows.swap(more);
  rows.insert(rows.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

}  // namespace

CatalogGrowth CatalogGrowth::of(const Catalog& catalog, const CatalogSize& since) {
  return {.events = catalog.events,
          .images = catalog.images,
          .strings = rows_from(catalog.strings, since.strings),
          .labels = rows_from(catalog.labels, since.labels),
          .symbols = rows_from(catalog.symbols, since.symbols),
          .locations = rows_from(catalog.locations, since.locations),
          .stacks = rows_from(catalog.stacks, since.stacks)};
}

void CatalogGrowth::append(CatalogGrowth later) {
  events = std::move(later.events);
  images = std::move(later.images);
  append_rows(strings, later.strings);
  append_rows(labels, later.labels);
  append_rows(symbols, later.symbols);
  append_rows(locations, later.locations);
  append_rows(stacks, later.stacks);
  append_rows(late_names, later.late_names);
}

CatalogSize CatalogGrowth::added_to(const CatalogSize& size) const {
  return {size.strings + strings.size(), size.labels + labels.size(), size.symbols + symbols.size(),
          size.locations + locations.size(), size.stacks + stacks.size()};
}

}  // namespace oprof
