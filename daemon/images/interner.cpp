#include "daemon/images/interner.h"

#include <iterator>

namespace oprof {
namespace {

SymbolId symbol_at(const CodeImage& image, std::uint64_t address, Nanoseconds time,
                   CatalogBuilder& catalog) {
  const std::optional<NamedCode> code = image.function_at(address, time);
  return code ? catalog.symbol(image.entry.id, code->start, code->size, code->name) : kNoSymbol;
}

}  // namespace

ImageId ImageRegistry::Interner::image_id(CodeImage* image, CatalogBuilder& catalog) {
  if (image == nullptr) return kUnmappedImage;
  if (image->entry.catalog != catalog_serial_) {
    image->entry.catalog = catalog_serial_;
    image->entry.id = catalog.image(image->describe());
    image->entered_catalog();
  }
  return image->entry.id;
}

LocationId ImageRegistry::Interner::location_id(const Frame& frame, Nanoseconds time,
                                                CatalogBuilder& catalog) {
  const ImageId image = image_id(frame.image, catalog);
  if (frame.image == nullptr) return kUnmappedLocation;
  if (frame.image->entry.names_change) return changing_location_id(frame, time, catalog);
  const std::size_t known = catalog.catalog().locations.size();
  const LocationId location = catalog.location_to_name(image, frame.address);
  if (location >= known) {
    catalog.name(location, symbol_at(*frame.image, frame.address, time, catalog));
  }
  return location;
}

LocationId ImageRegistry::Interner::changing_location_id(const Frame& frame, Nanoseconds time,
                                                         CatalogBuilder& catalog) {
  const SymbolId symbol = symbol_at(*frame.image, frame.address, time, catalog);
  const LocationId location = catalog.location({frame.image->entry.id, symbol, frame.address});
  auto* generated = symbol == kNoSymbol ? dynamic_cast<JitImage*>(frame.image) : nullptr;
  if (generated != nullptr) {
    Unnamed& unnamed = unnamed_[generated];
    if (!unnamed.process) unnamed.process = generated->process().shared_from_this();
    unnamed.first_sampled.try_emplace(location, time);
  }
  return location;
}

InternedSample ImageRegistry::Interner::intern(const Frames& frames, CatalogBuilder& catalog) {
  InternedSample sample{.callers = stack_root(frames.end),
                        .application = image_id(frames.application, catalog)};
  if (frames.frames.empty()) return sample;
  sample.leaf = location_id(frames.frames.front(), frames.time, catalog);
  if (frames.frames.size() == 1) return sample;

  RecentStack& recent = recent_[sample.application % recent_.size()];
  std::vector<Caller>& callers = recent.callers;
  if (recent.end != frames.end) callers.clear();
  recent.end = frames.end;
  std::size_t depth = 0;
  for (auto frame = frames.frames.rbegin(); frame != std::prev(frames.frames.rend()); ++frame) {
    const ImageId image = image_id(frame->image, catalog);
    const bool shared = depth < callers.size() && callers[depth].address == frame->address &&
                        callers[depth].image == image &&
                        (frame->image == nullptr || !frame->image->entry.names_change);
    if (!shared) {
      callers.resize(depth);
      const LocationId location = location_id(*frame, frames.time, catalog);
      callers.push_back({frame->address, image, catalog.stack(sample.callers, location)});
    }
    sample.callers = callers[depth++].stack;
  }
  return sample;
}

void ImageRegistry::Interner::name_late(CatalogBuilder& catalog) {
  for (auto entry = unnamed_.begin(); entry != unnamed_.end();) {
    const JitImage& image = *entry->first;
    Unnamed& unnamed = entry->second;
    const bool finished = unnamed.process->finished();
    if (const std::uint64_t version = unnamed.process->version(); version != unnamed.version) {
      unnamed.version = version;
      catalog.edit_image(image.entry.id) = image.describe();
      std::erase_if(unnamed.first_sampled, [&](const auto& sampled) {
        const std::uint64_t address = catalog.catalog().locations[sampled.first].address;
        const SymbolId symbol = symbol_at(image, address, sampled.second, catalog);
        if (symbol != kNoSymbol) catalog.name(sampled.first, symbol);
        return symbol != kNoSymbol;
      });
    }
    entry = finished ? unnamed_.erase(entry) : std::next(entry);
  }
}

void ImageRegistry::Interner::catalog_replaced() {
  ++catalog_serial_;
  recent_ = {};
  unnamed_.clear();
}

}  // namespace oprof
