#include "daemon/code/stack_interner.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "libop/base/files.h"

namespace oprof {
namespace {

// A new chain mostly joins a known one within this many frames.
constexpr std::size_t kUsualNewFrames = 4;

std::uint64_t symbol_key(const CodeImage& image, const NamedCode& code) {
  return scramble(scramble(~image.entry.key ^ code.start) ^ code.size);
}

// As good as scramble() for a chain of hashes, where each step has to wait for the last.
std::uint64_t fold_product(std::uint64_t value) {
#ifdef __SIZEOF_INT128__
  const __uint128_t product = __uint128_t{value} * 0xd6e8feb86659fd93ULL;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
#else
  return scramble(value);
#endif
}

}  // namespace

StackInterner::StackInterner() : seed_(random_word()) {}

ImageId StackInterner::image_id(CodeImage* image, CatalogStream& catalog) {
  if (image == nullptr) return kUnmappedImage;
  if (image->entry.catalog != catalog_serial_) {
    image->entry.catalog = catalog_serial_;
    image->entry.id = catalog.image(image->describe());
    image->entry.key = scramble(seed_ + image->entry.id);
    image->keep();
  }
  return image->entry.id;
}

SymbolId StackInterner::symbol_id(const CodeImage& image, std::uint64_t address, NamedCode code,
                                  CatalogStream& catalog) {
  const std::uint64_t key = symbol_key(image, code);
  if (const SymbolId known = ids_.find(key); known != IdCache::kAbsent) return known;
  if (code.name.empty()) code = image.function_at(address, 0).value_or(code);
  return ids_.add(
      key, catalog.add_symbol({image.entry.id, code.start, code.size, std::move(code.name)}));
}

SymbolId StackInterner::symbol_id(const CodeImage& image, const RuntimeFunction& function,
                                  CatalogStream& catalog) {
  const NamedCode& code = function.code;
  const std::uint64_t key = scramble(symbol_key(image, code) ^ function.key);
  if (const SymbolId known = ids_.find(key); known != IdCache::kAbsent) return known;
  const Definition definition{catalog.string(function.language), catalog.string(function.file),
                              function.first_line, catalog.string(function.instructions),
                              function.inlined};
  return ids_.add(
      key, catalog.add_symbol({image.entry.id, code.start, code.size, code.name, definition}));
}

[[gnu::always_inline]] inline std::uint64_t StackInterner::place_of(const Frames& stack,
                                                                    const Frame& frame,
                                                                    CatalogStream& catalog) {
  if (frame.image == nullptr) return seed_;
  if (frame.image->entry.catalog != catalog_serial_) image_id(frame.image, catalog);
  const std::uint64_t place = frame.image->entry.key + frame.address;
  if (frame.name == Frame::kByImage) return place;
  return scramble(place) + place_of(stack, stack.names[frame.name], catalog);
}

std::uint64_t StackInterner::place_of(const Frames& stack, const FrameName& name,
                                      CatalogStream& catalog) {
  const std::uint64_t function = name.function ? name.function->key : name.version;
  return fold_product(function + name.line) ^ place_of(stack, name.native, catalog);
}

void StackInterner::make_keys(const Frames& stack, FrameKeys* keys, CatalogStream& catalog) {
  std::uint64_t chain = scramble(~seed_ + stack_root(stack.end));
  for (std::size_t depth = stack.frames.size(); depth-- > 0;) {
    const std::uint64_t place = place_of(stack, stack.frames[depth], catalog);
    chain = fold_product(chain + place);
    keys[depth] = {place, chain};
  }
}

LocationId StackInterner::location_id(const Frames& stack, const Frame& frame, std::uint64_t key,
                                      CatalogStream& catalog) {
  if (frame.image == nullptr) return kUnmappedLocation;
  if (const LocationId known = ids_.find(key); known != IdCache::kAbsent) return known;
  // A caller's too: --own-code and the page may credit a sample to any of them.
  frame.image->keep_code_at(frame.address);
  if (frame.name != Frame::kByImage)
    return ids_.add(key, new_named_location(stack, frame, catalog));
  const LocationId id = catalog.add_location({frame.image->entry.id, kNoSymbol, frame.address});
  new_locations_.push_back({frame.image, frame.address, id});
  return ids_.add(key, id);
}

LocationId StackInterner::new_named_location(const Frames& stack, const Frame& frame,
                                             CatalogStream& catalog) {
  const FrameName& name = stack.names[frame.name];
  const LocationId native =
      location_id(stack, name.native, scramble(place_of(stack, name.native, catalog)), catalog);
  const SymbolId symbol =
      name.function ? symbol_id(*frame.image, *name.function, catalog) : kNoSymbol;
  const LocationId id =
      catalog.add_location({frame.image->entry.id, symbol, frame.address, name.line, native});
  if (!name.function && name.native.image != nullptr) {
    new_locations_.push_back({frame.image, frame.address, id});  // It is only linked to its callee.
  } else if (const auto held = name.function ? nullptr : frame.image->hold_for_late_names()) {
    unnamed_[held].locations.push_back({frame.address, stack.time, id});
  }
  return id;
}

StackId StackInterner::new_callers(const Frames& stack, const FrameKeys* keys,
                                   CatalogStream& catalog) {
  StackId callers = IdCache::kAbsent;
  std::size_t depth = 1;
  for (; depth < stack.frames.size(); ++depth) {
    callers = ids_.find(keys[depth].chain);
    if (callers != IdCache::kAbsent) break;
    if (depth + kUsualNewFrames < stack.frames.size()) {
      ids_.prefetch(keys[depth + kUsualNewFrames].chain);
      ids_.prefetch(keys[depth + kUsualNewFrames - 1].location());
    }
  }
  if (callers == IdCache::kAbsent) callers = stack_root(stack.end);
  while (--depth > 0) {
    const LocationId location =
        location_id(stack, stack.frames[depth], keys[depth].location(), catalog);
    callers = ids_.add(keys[depth].chain, catalog.add_stack({callers, location}));
  }
  return callers;
}

// In passes over all the stacks, so that their waits for memory overlap.
void StackInterner::intern(std::span<const Frames* const> stacks, CatalogStream& catalog,
                           std::span<InternedSample> interned) {
  std::size_t frames = 0;
  for (const Frames* stack : stacks) frames += stack->frames.size();
  if (keys_.size() < frames) keys_.resize(frames);
  const auto for_each_stack = [&](auto visit) {
    FrameKeys* keys = keys_.data();
    for (std::size_t index = 0; index < stacks.size(); ++index) {
      visit(*stacks[index], keys, interned[index]);
      keys += stacks[index]->frames.size();
    }
  };

  for_each_stack([&](const Frames& stack, FrameKeys* keys, InternedSample& sample) {
    sample.application = image_id(stack.application, catalog);
    make_keys(stack, keys, catalog);
    ids_.prefetch(keys[0].location());
    if (stack.frames.size() > 1) ids_.prefetch(keys[1].chain);
  });
  for_each_stack([&](const Frames& stack, const FrameKeys* keys, InternedSample& sample) {
    sample.leaf = location_id(stack, stack.frames[0], keys[0].location(), catalog);
    sample.callers = stack.frames.size() > 1 ? ids_.find(keys[1].chain) : IdCache::kAbsent;
    if (sample.callers != IdCache::kAbsent) return;
    for (std::size_t depth = 2; depth <= kUsualNewFrames && depth < stack.frames.size(); ++depth) {
      ids_.prefetch(keys[depth].chain);
      ids_.prefetch(keys[depth - 1].location());
    }
  });
  for_each_stack([&](const Frames& stack, const FrameKeys* keys, InternedSample& sample) {
    if (sample.callers == IdCache::kAbsent) sample.callers = new_callers(stack, keys, catalog);
  });
}

// In order of address, each search goes much the way of the last.
void StackInterner::name_locations(CatalogStream& catalog) {
  std::ranges::sort(new_locations_, {}, [](const NewLocation& location) {
    return std::tuple(reinterpret_cast<std::uintptr_t>(location.image), location.address);
  });
  const CodeImage* image = nullptr;
  std::uint64_t same_until = 0;
  SymbolId symbol = kNoSymbol;
  for (const NewLocation& location : new_locations_) {
    if (std::exchange(image, location.image) != location.image || location.address >= same_until) {
      std::optional<NamedCode> code = image->extent_at(location.address);
      same_until = code ? code->same_until : 0;
      symbol = code ? symbol_id(*image, location.address, std::move(*code), catalog) : kNoSymbol;
    }
    catalog.name(location.id, symbol);
  }
  new_locations_.clear();
  name_generated_code(catalog);
}

void StackInterner::name_generated_code(CatalogStream& catalog) {
  for (auto entry = unnamed_.begin(); entry != unnamed_.end();) {
    const CodeImage& image = *entry->first;
    Unnamed& unnamed = entry->second;
    const auto [finished, version] = image.name_progress();
    if (version != unnamed.version) {
      unnamed.version = version;
      catalog.edit_image(image.entry.id) = image.describe();
      std::erase_if(unnamed.locations, [&](const UnnamedCode& code) {
        std::optional<NamedCode> function = image.function_at(code.address, code.first_sampled);
        if (!function) return false;
        catalog.name(code.id,
                     symbol_id(image, RuntimeFunction::generated(std::move(*function)), catalog));
        return true;
      });
    }
    entry = finished ? unnamed_.erase(entry) : std::next(entry);
  }
}

void StackInterner::catalog_replaced() {
  ++catalog_serial_;
  ids_.clear();
  new_locations_.clear();
  unnamed_.clear();
}

}  // namespace oprof
