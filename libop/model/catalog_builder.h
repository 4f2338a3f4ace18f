#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "libop/base/id_index.h"
#include "libop/model/catalog.h"
#include "libop/model/intern_child.h"
#include "libop/model/slice.h"

namespace oprof {

// Grows a Catalog, storing each distinct thing once. Use from one thread at a time.
class CatalogBuilder {
 public:
  CatalogBuilder();

  // Room that stays unused costs no page, while growing would fault each in twice.
  void reserve(const Catalog& like);

  EventId event(const Event& event);
  ImageId image(const Image& image);
  SymbolId symbol(ImageId image, std::uint64_t start, std::uint64_t size, std::string_view name,
                  const Definition& definition = {});
  StringId string(std::string_view text);
  LabelId label(const Labels& labels);

  LocationId location(const Location& location) {
    return locations_.intern(catalog_.locations, location, hash_place(location));
  }
  // Brings into the cache what looking these few dozen up will need. Their symbols do not matter.
  void expect(std::span<const Location> locations) const;
  StackId stack(StackId parent, LocationId location) {
    return intern_child(catalog_.stacks, stacks_, parent, location, kStackRoots);
  }

  // For facts that are learnt late. The next commit stores them.
  Image& edit_image(ImageId image) { return catalog_.images[image]; }

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] Catalog finish() && { return std::move(catalog_); }

 private:
  static std::uint64_t hash_place(const Location& location) {
    // Script frames may differ in their lines alone.
    return mix_hash(location.address ^ (std::uint64_t{location.line} << 40) ^
                        (std::uint64_t{location.native} << 20),
                    location.image);
  }

  Catalog catalog_;
  IdIndex images_;
  IdIndex symbols_;
  IdIndex locations_;
  IdIndex stacks_;
  IdIndex strings_;
  IdIndex labels_;
};

// Copies from one catalog into another, only what is asked for and each thing once.
class CatalogCopier {
 public:
  CatalogCopier(const Catalog& from, CatalogBuilder& to) : from_(from), to_(to) {}

  EventId event(EventId id);
  ImageId image(ImageId id);
  SymbolId symbol(SymbolId id);
  LocationId location(LocationId id);
  StackId stack(StackId id);
  StringId string(StringId id);
  LabelId label(LabelId id);
  // Speeds up location() for the leaves of these few dozen.
  void expect(std::span<const Count> counts);

 private:
  const Catalog& from_;
  CatalogBuilder& to_;
  std::vector<std::uint32_t> events_, images_, symbols_, locations_, stacks_, strings_, labels_;
  std::vector<StackId> pending_;
  std::vector<Location> expected_;
};

}  // namespace oprof
