// Packs what a catalog has gained since the last commit. Events and images are plain rows.
#pragma once

#include <string>

#include "libop/model/catalog_growth.h"
#include "libop/store/chunk.h"

namespace oprof {

// Strings, labels, symbols and locations. `symbol_starts` has every symbol's, the new ones too.
std::string pack_names(const CatalogGrowth& growth,
                       const std::vector<std::uint64_t>& symbol_starts);
// Stack nodes, and the values of labels that are stacks.
std::string pack_stacks(const CatalogGrowth& growth, const CatalogSize& stored);

// These append, and throw BadChunk rather than leave an id that is out of range.
void unpack_names(PackedChunk packed, Catalog& catalog);
void unpack_stacks(PackedChunk packed, Catalog& catalog);

}  // namespace oprof
