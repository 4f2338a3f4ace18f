#include "libop/store/catalog_codec.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace oprof {
namespace {

enum NameColumn {
  kString,
  kFormat1Label,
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
  kLabelCount,
  kLabelKey,
  kLabelText,
  kDefinedSymbol,
  kDefinitionLanguage,
  kDefinitionFile,
  kDefinitionLine,
  kScriptLocation,
  kScriptLine,
  kScriptNative,
  kDefinitionCode,
  kDefinitionInlined,
  kNameColumns,
};

enum StackColumn {
  kParentDistance,
  kCallSite,
  kStackLabels,
  kStackLabelPlace,
  kStackLabelValue,
  kStackColumns,
};

// For rows that each take a byte or more of that column, which may yet turn out to be false.
template <typename Row>
void make_room(std::vector<Row>& rows, const ColumnReader& column) {
  constexpr std::size_t kMostRowsAhead = 1 << 18;
  rows.reserve(std::bit_ceil(rows.size() + std::min(column.bytes_left(), kMostRowsAhead)));
}

// Format 1 has a subject, a waker and a flag. The subject's form tells what it names.
Labels format_1_labels(const std::string& subject, const std::string& waker, bool failed) {
  const bool is_state =
      subject == kBlockedState || subject == kRunnableState || subject == kParkedState;
  const bool is_lock = subject.find(' ') != std::string::npos || subject.ends_with("mutex") ||
                       subject == "spinlock" || subject == "semaphore";
  Labels labels = {{is_state ? kStateKey : is_lock ? kLockKey : kSyscallKey, subject}};
  if (!waker.empty()) labels.emplace_back(kWakerKey, waker);
  if (failed) labels.emplace_back(kFailedKey);
  return labels;
}

void unpack_labels(UnpackedChunk& in, Catalog& catalog) {
  const auto string = [&] {
    return catalog.strings[checked_id(in[kFormat1Label].number(), catalog.strings.size())];
  };
  while (!in[kFormat1Label].at_end()) {
    const std::string subject = string();
    const std::string waker = string();
    catalog.labels.push_back(format_1_labels(subject, waker, in[kFormat1Label].number() != 0));
  }
  while (!in[kLabelCount].at_end()) {
    Labels& labels = catalog.labels.emplace_back();
    for (std::uint64_t left = in[kLabelCount].number(); left > 0; --left) {
      labels.emplace_back(in[kLabelKey].text(), in[kLabelText].text());
    }
  }
}

// Few symbols and locations are a script's, so only those are listed, by their place in the part.
void pack_script_frames(const CatalogGrowth& growth, std::vector<ColumnWriter>& out) {
  for (std::size_t at = 0; at < growth.symbols.size(); ++at) {
    const Definition& definition = growth.symbols[at].definition;
    if (definition == Definition{}) continue;
    out[kDefinedSymbol].delta(at);
    out[kDefinitionLanguage].number(definition.language);
    out[kDefinitionFile].number(definition.file);
    out[kDefinitionLine].number(definition.first_line);
    out[kDefinitionCode].number(definition.code);
    out[kDefinitionInlined].number(definition.inlined ? 1 : 0);
  }
  for (std::size_t at = 0; at < growth.locations.size(); ++at) {
    const Location& location = growth.locations[at];
    if (location.line == 0 && location.native == 0) continue;
    out[kScriptLocation].delta(at);
    out[kScriptLine].number(location.line);
    out[kScriptNative].number(location.native);
  }
}

void unpack_script_frames(UnpackedChunk& in, const CatalogSize& before, Catalog& catalog) {
  while (!in[kDefinedSymbol].at_end()) {
    const SymbolId id =
        checked_id(before.symbols + in[kDefinedSymbol].delta(), catalog.symbols.size());
    catalog.symbols[id].definition = {
        checked_id(in[kDefinitionLanguage].number(), catalog.strings.size()),
        checked_id(in[kDefinitionFile].number(), catalog.strings.size()),
        static_cast<std::uint32_t>(in[kDefinitionLine].number()),
        checked_id(in[kDefinitionCode].number(), catalog.strings.size()),
        in[kDefinitionInlined].number() != 0};
  }
  LocationId previous = 0;
  while (!in[kScriptLocation].at_end()) {
    const LocationId id =
        checked_id(before.locations + in[kScriptLocation].delta(), catalog.locations.size());
    const LocationId native = checked_id(in[kScriptNative].number(), id);
    // It stands for at most four native frames, each linked to its callee.
    LocationId beyond = native;
    for (int link = 0; link < 4; ++link) beyond = catalog.locations[beyond].native;
    if (id < before.locations || id <= std::exchange(previous, id) || beyond != 0) {
      throw BadChunk("a script frame stands for too many others");
    }
    catalog.locations[id].line = in[kScriptLine].number();
    catalog.locations[id].native = native;
  }
}

}  // namespace

std::string pack_names(const CatalogGrowth& growth,
                       const std::vector<std::uint64_t>& symbol_starts) {
  std::vector<ColumnWriter> out(kNameColumns);
  for (const std::string& text : growth.strings) out[kString].text(text);
  for (const Labels& labels : growth.labels) {
    out[kLabelCount].number(labels.size());
    for (const Label& label : labels) {
      out[kLabelKey].text(label.key);
      out[kLabelText].text(label.text);
    }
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
  pack_script_frames(growth, out);
  return pack_chunk(out);
}

void unpack_names(PackedChunk packed, Catalog& catalog) {
  UnpackedChunk in(packed, kNameColumns);
  const CatalogSize before = CatalogSize::of(catalog);
  while (!in[kString].at_end()) catalog.strings.emplace_back(in[kString].text());
  unpack_labels(in, catalog);
  make_room(catalog.symbols, in[kSymbolImage]);
  make_room(catalog.locations, in[kLocationSymbol]);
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
  unpack_script_frames(in, before, catalog);
}

std::string pack_stacks(const CatalogGrowth& growth, const CatalogSize& stored) {
  std::vector<ColumnWriter> out(kStackColumns);
  std::size_t id = stored.stacks;
  for (const StackNode& node : growth.stacks) {
    out[kParentDistance].number(id++ - node.parent);
    out[kCallSite].number(node.location);
  }
  for (std::size_t row = 0; row < growth.labels.size(); ++row) {
    const Labels& labels = growth.labels[row];
    for (std::size_t place = 0; place < labels.size(); ++place) {
      if (labels[place].stack == 0) continue;
      out[kStackLabels].delta(stored.labels + row);
      out[kStackLabelPlace].number(place);
      out[kStackLabelValue].number(labels[place].stack);
    }
  }
  return pack_chunk(out);
}

void unpack_stacks(PackedChunk packed, Catalog& catalog) {
  UnpackedChunk in(packed, kStackColumns);
  make_room(catalog.stacks, in[kParentDistance]);
  while (!in[kParentDistance].at_end()) {
    const std::size_t id = catalog.stacks.size();
    catalog.stacks.push_back({checked_id(id - in[kParentDistance].number(), id),
                              checked_id(in[kCallSite].number(), catalog.locations.size())});
  }
  while (!in[kStackLabels].at_end()) {
    Labels& labels = catalog.labels[checked_id(in[kStackLabels].delta(), catalog.labels.size())];
    labels[checked_id(in[kStackLabelPlace].number(), labels.size())].stack =
        checked_id(in[kStackLabelValue].number(), catalog.stacks.size());
  }
}

}  // namespace oprof
