#include "libop/store/catalog_codec.h"

namespace oprof {
namespace {

enum NameColumn {
  kString,
  kLabelField,
  kSymbolImage,
  kSymbolStart,
  kSymbolSize,
  kSymbolName,
  kLocationSymbol,
  kLocationOffset,
  kUnnamedImage,
  kUnnamedAddress,
  kRenamedLocation,
  kRenamedSymbol,
  kNameColumns,
};

enum StackColumn { kParentDistance, kCallSite, kStackColumns };

}  // namespace

std::string pack_names(const CatalogGrowth& growth,
                       const std::vector<std::uint64_t>& symbol_starts) {
  std::vector<ColumnWriter> out(kNameColumns);
  for (const std::string& text : growth.strings) out[kString].text(text);
  for (const Label& label : growth.labels) {
    out[kLabelField].number(label.subject);
    out[kLabelField].number(label.peer);
    out[kLabelField].number(label.failed ? 1 : 0);
  }
  for (const Symbol& symbol : growth.symbols) {
    out[kSymbolImage].number(symbol.image);
    out[kSymbolStart].delta(symbol.start);
    out[kSymbolSize].number(symbol.size);
    out[kSymbolName].text(symbol.name);
  }
  for (const Location& location : growth.locations) {
    out[kLocationSymbol].number(location.symbol);
    if (location.symbol == kNoSymbol) {
      out[kUnnamedImage].number(location.image);
      out[kUnnamedAddress].delta(location.address);
    } else {
      out[kLocationOffset].number(location.address - symbol_starts[location.symbol]);
    }
  }
  for (const LateName& name : growth.late_names) {
    out[kRenamedLocation].delta(name.location);
    out[kRenamedSymbol].number(name.symbol);
  }
  return pack_chunk(out);
}

void unpack_names(PackedChunk packed, Catalog& catalog) {
  UnpackedChunk in(packed, kNameColumns);
  while (!in[kString].at_end()) catalog.strings.emplace_back(in[kString].text());
  while (!in[kLabelField].at_end()) {
    catalog.labels.push_back({checked_id(in[kLabelField].number(), catalog.strings.size()),
                              checked_id(in[kLabelField].number(), catalog.strings.size()),
                              in[kLabelField].number() != 0});
  }
  while (!in[kSymbolImage].at_end()) {
    catalog.symbols.push_back({checked_id(in[kSymbolImage].number(), catalog.images.size()),
                               in[kSymbolStart].delta(), in[kSymbolSize].number(),
                               std::string(in[kSymbolName].text())});
  }
  while (!in[kLocationSymbol].at_end()) {
    const SymbolId id = checked_id(in[kLocationSymbol].number(), catalog.symbols.size());
    if (id == kNoSymbol) {
      catalog.locations.push_back({checked_id(in[kUnnamedImage].number(), catalog.images.size()),
                                   id, in[kUnnamedAddress].delta()});
    } else {
      const Symbol& symbol = catalog.symbols[id];
      catalog.locations.push_back({symbol.image, id, symbol.start + in[kLocationOffset].number()});
    }
  }
  while (!in[kRenamedLocation].at_end()) {
    const LocationId id = checked_id(in[kRenamedLocation].delta(), catalog.locations.size());
    catalog.locations[id].symbol = checked_id(in[kRenamedSymbol].number(), catalog.symbols.size());
  }
}

std::string pack_stacks(const CatalogGrowth& growth, const CatalogSize& stored) {
  std::vector<ColumnWriter> out(kStackColumns);
  std::size_t id = stored.stacks;
  for (const StackNode& node : growth.stacks) {
    out[kParentDistance].number(id++ - node.parent);
    out[kCallSite].number(node.location);
  }
  return pack_chunk(out);
}

void unpack_stacks(PackedChunk packed, Catalog& catalog) {
  UnpackedChunk in(packed, kStackColumns);
  while (!in[kParentDistance].at_end()) {
    const std::size_t id = catalog.stacks.size();
    catalog.stacks.push_back({checked_id(id - in[kParentDistance].number(), id),
                              checked_id(in[kCallSite].number(), catalog.locations.size())});
  }
}

}  // namespace oprof
