// Packs what a catalog has gained since the last commit. Events and images are plain tables.
#pragma once

#include <string>

#include "libop/base/byte_reader.h"
#include "libop/model/catalog.h"

namespace oprof {

struct CatalogSize {
  std::size_t strings = 0;
  std::size_t labels = 0;
  std::size_t symbols = 0;
  std::size_t locations = 0;
  std::size_t stacks = 0;

  static CatalogSize of(const Catalog& catalog) {
    return {catalog.strings.size(), catalog.labels.size(), catalog.symbols.size(),
            catalog.locations.size(), catalog.stacks.size()};
  }
};

// Strings, labels, symbols and locations. `stored_symbols` has each stored location's symbol, so
// that one which was named since is stored again: a JVM writes its map only as it exits.
std::string pack_names(const Catalog& catalog, const CatalogSize& stored,
                       const std::vector<SymbolId>& stored_symbols);
std::string pack_stacks(const Catalog& catalog, const CatalogSize& stored);

// These append, and throw BadChunk rather than leave an id that is out of range.
void unpack_names(Bytes packed, Catalog& catalog);
void unpack_stacks(Bytes packed, Catalog& catalog);

}  // namespace oprof
