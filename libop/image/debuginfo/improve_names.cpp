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
                    Binary& binary) {
  const ElfFile* debug = binary.debug_file();
  const ElfFile& file = binary.file() != nullptr ? *binary.file() : *debug;
  const SymbolTable table(file, debug);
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
  if (file.has_changed() || (debug != nullptr && debug->has_changed())) return;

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
    catalog.images[image].names = debug != nullptr ? NameSource::kDebugFile : table.source();
  }
}

// A file that was not there to be read, as for a perf.data from elsewhere, has file offsets for
// addresses. If that build is found now, it becomes as if it had been read.
Binary* recover_file(Catalog& catalog, ImageId id, const std::vector<LocationId>& locations,
                     ImageFinder& finder) {
  Image image = catalog.images[id];
  if (image.kind != ImageKind::kFile || image.build_id.empty()) return nullptr;
  image.fault = ImageFault::kNone;
  Binary& binary = finder.binary(image);
  const ElfFile* file = binary.file();
  if (file == nullptr) return nullptr;
  for (const LocationId location : locations) {
    std::uint64_t& address = catalog.locations[location].address;
    address = file->address_of(address).value_or(address);
  }
  image.machine = file->machine();
  catalog.images[id] = std::move(image);
  return &binary;
}

}  // namespace

std::vector<std::string> improve_names(Catalog& catalog, ImageSearch search) {
  std::vector<std::vector<LocationId>> unnamed(catalog.images.size());
  for (LocationId id = 0; id < catalog.locations.size(); ++id) {
    const Location& location = catalog.locations[id];
    if (catalog.symbols[location.symbol].name.empty()) unnamed[location.image].push_back(id);
  }
  std::vector<std::string> warnings;
  search.on_warning = [&](std::string_view text) { warnings.emplace_back(text); };
  ImageFinder finder(std::move(search));
  for (ImageId id = 0; id < catalog.images.size(); ++id) {
    if (unnamed[id].empty() || !may_gain_names(catalog.images[id])) continue;
    const bool unread = catalog.images[id].fault != ImageFault::kNone;
    if (Binary* found = unread ? recover_file(catalog, id, unnamed[id], finder) : nullptr) {
      name_locations(catalog, id, unnamed[id], *found);
    } else if (Binary& binary = finder.binary(catalog.images[id]); binary.debug_file() != nullptr) {
      name_locations(catalog, id, unnamed[id], binary);
    }
  }
  return warnings;
}

}  // namespace oprof
