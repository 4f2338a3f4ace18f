#include "libop/image/debuginfo/improve_names.h"

#include <map>
#include <string>
#include <tuple>

#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

bool may_gain_names(const Image& image) {
  if (image.in_kernel()) return image.names == NameSource::kNone && image.text_start != 0;
  return image.kind == ImageKind::kFile && image.names < NameSource::kDebugFile;
}

void name_locations(Catalog& catalog, ImageId image, const std::vector<LocationId>& unnamed,
                    Binary& binary, const ElfFile& debug) {
  const ElfFile& file = binary.file() != nullptr ? *binary.file() : debug;
  const SymbolTable table(file, &debug);
  const std::uint64_t bias = binary.load_bias();
  std::vector<std::pair<LocationId, Symbol>> names;
  for (const LocationId id : unnamed) {
    const Location& location = catalog.locations[id];
    const Symbol& old = catalog.symbols[location.symbol];
    const FunctionSymbol recorded{old.start - bias, old.size};
    const std::optional<FunctionSymbol> found =
        table.find(location.address - bias, [&](std::uint64_t address) {
          return address - recorded.start < recorded.size ? std::optional(recorded) : std::nullopt;
        });
    if (!found || found->name.empty()) continue;
    names.emplace_back(id,
                       Symbol{image, found->start + bias, found->size, std::string(found->name)});
  }
  if (file.has_changed() || debug.has_changed()) return;

  std::map<std::tuple<std::uint64_t, std::string>, SymbolId> ids;
  for (SymbolId id = 1; id < catalog.symbols.size(); ++id) {
    const Symbol& symbol = catalog.symbols[id];
    if (symbol.image == image) ids[{symbol.start, symbol.name}] = id;
  }
  for (auto& [id, symbol] : names) {
    const auto [known, fresh] =
        ids.try_emplace({symbol.start, symbol.name}, catalog.symbols.size());
    if (fresh) catalog.symbols.push_back(std::move(symbol));
    catalog.locations[id].symbol = known->second;
    catalog.images[image].names = NameSource::kDebugFile;
  }
}

}  // namespace

void improve_names(Catalog& catalog, const ImageSearch& search) {
  std::vector<std::vector<LocationId>> unnamed(catalog.images.size());
  for (LocationId id = 0; id < catalog.locations.size(); ++id) {
    const Location& location = catalog.locations[id];
    if (catalog.symbols[location.symbol].name.empty()) unnamed[location.image].push_back(id);
  }
  ImageFinder finder(search);
  for (ImageId id = 0; id < catalog.images.size(); ++id) {
    if (unnamed[id].empty() || !may_gain_names(catalog.images[id])) continue;
    Binary& binary = finder.binary(catalog.images[id]);
    if (const ElfFile* debug = binary.debug_file())
      name_locations(catalog, id, unnamed[id], binary, *debug);
  }
}

}  // namespace oprof
