#include "libop/model/catalog_builder.h"

#include <algorithm>
#include <functional>

namespace oprof {
namespace {

constexpr std::uint32_t kNotCopied = ~std::uint32_t{0};

std::uint64_t hash_text(std::string_view text) {
  return mix_hash(std::hash<std::string_view>{}(text));
}

std::uint64_t hash_labels(const Labels& labels) {
  std::uint64_t hash = 0;
  for (const Label& label : labels) hash = mix_hash(hash + label.stack, hash_text(label.text));
  return hash;
}

template <typename Copy>
std::uint32_t copy_once(std::vector<std::uint32_t>& copies, std::size_t rows, std::uint32_t id,
                        Copy copy) {
  if (id >= copies.size()) copies.resize(rows, kNotCopied);
  if (copies[id] == kNotCopied) copies[id] = copy();
  return copies[id];
}

}  // namespace

CatalogBuilder::CatalogBuilder() {
  const auto index_first_row = [](IdIndex& index, std::uint64_t hash) {
    index.find_or_add(hash, 0, [](std::uint32_t) { return false; });
  };
  index_first_row(images_, hash_text(catalog_.images[0].path));
  index_first_row(symbols_, mix_hash(0, 0));
  index_first_row(locations_, mix_hash(0, 0));
  index_first_row(strings_, hash_text(""));
  index_first_row(labels_, hash_labels({}));
}

void CatalogBuilder::reserve(const Catalog& like) {
  catalog_.symbols.reserve(like.symbols.size());
  catalog_.locations.reserve(like.locations.size());
  catalog_.stacks.reserve(like.stacks.size());
}

EventId CatalogBuilder::event(const Event& event) {
  std::vector<Event>& events = catalog_.events;
  const auto id = static_cast<EventId>(std::ranges::find(events, event) - events.begin());
  if (id == events.size()) events.push_back(event);
  return id;
}

ImageId CatalogBuilder::image(const Image& image) {
  return images_.intern(catalog_.images, image, hash_text(image.path));
}

SymbolId CatalogBuilder::symbol(ImageId image, std::uint64_t start, std::uint64_t size,
                                std::string_view name, const Definition& definition) {
  const auto fresh = static_cast<SymbolId>(catalog_.symbols.size());
  const SymbolId id = symbols_.find_or_add(mix_hash(start, image), fresh, [&](SymbolId known) {
    const Symbol& other = catalog_.symbols[known];
    return other.image == image && other.start == start && other.size == size &&
           other.name == name && other.definition == definition;
  });
  if (id == fresh) catalog_.symbols.push_back({image, start, size, std::string(name), definition});
  return id;
}

void CatalogBuilder::expect(std::span<const Location> locations) const {
  for (const Location& place : locations) locations_.prefetch_slot(hash_place(place));
  for (const Location& place : locations)
    locations_.prefetch_row(catalog_.locations, hash_place(place));
}

StringId CatalogBuilder::string(std::string_view text) {
  const auto fresh = static_cast<StringId>(catalog_.strings.size());
  const StringId id = strings_.find_or_add(
      hash_text(text), fresh, [&](StringId known) { return catalog_.strings[known] == text; });
  if (id == fresh) catalog_.strings.emplace_back(text);
  return id;
}

LabelId CatalogBuilder::label(const Labels& labels) {
  return labels_.intern(catalog_.labels, labels, hash_labels(labels));
}

EventId CatalogCopier::event(EventId id) {
  return copy_once(events_, from_.events.size(), id, [&] { return to_.event(from_.events[id]); });
}

ImageId CatalogCopier::image(ImageId id) {
  return copy_once(images_, from_.images.size(), id, [&] { return to_.image(from_.images[id]); });
}

SymbolId CatalogCopier::symbol(SymbolId id) {
  return copy_once(symbols_, from_.symbols.size(), id, [&] {
    const Symbol& old = from_.symbols[id];
    const auto& [language, file, first_line, code, inlined] = old.definition;
    return to_.symbol(image(old.image), old.start, old.size, old.name,
                      {string(language), string(file), first_line, string(code), inlined});
  });
}

LocationId CatalogCopier::location(LocationId id) {
  return copy_once(locations_, from_.locations.size(), id, [&] {
    const Location& old = from_.locations[id];
    const LocationId native = old.native == 0 ? 0 : location(old.native);
    return to_.location({image(old.image), symbol(old.symbol), old.address, old.line, native});
  });
}

void CatalogCopier::expect(std::span<const Count> counts) {
  expected_.clear();
  for (const Count& count : counts) {
    if (count.leaf < locations_.size() && locations_[count.leaf] != kNotCopied) continue;
    const Location& old = from_.locations[count.leaf];
    expected_.push_back({.image = image(old.image), .address = old.address});
  }
  to_.expect(expected_);
}

StackId CatalogCopier::stack(StackId id) {
  if (id < kStackRoots) return id;
  if (id >= stacks_.size()) stacks_.resize(from_.stacks.size(), kNotCopied);
  StackId at = id;
  for (; at >= kStackRoots && stacks_[at] == kNotCopied; at = from_.stacks[at].parent) {
    pending_.push_back(at);
  }
  StackId copy = at < kStackRoots ? at : stacks_[at];
  for (; !pending_.empty(); pending_.pop_back()) {
    copy = stacks_[pending_.back()] =
        to_.stack(copy, location(from_.stacks[pending_.back()].location));
  }
  return copy;
}

StringId CatalogCopier::string(StringId id) {
  return copy_once(strings_, from_.strings.size(), id,
                   [&] { return to_.string(from_.strings[id]); });
}

LabelId CatalogCopier::label(LabelId id) {
  return copy_once(labels_, from_.labels.size(), id, [&] {
    Labels labels = from_.labels[id];
    for (Label& label : labels) label.stack = stack(label.stack);
    return to_.label(labels);
  });
}

}  // namespace oprof
