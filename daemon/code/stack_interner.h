#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "daemon/code/code_image.h"
#include "daemon/code/frames.h"
#include "libop/base/id_cache.h"
#include "libop/model/catalog_stream.h"

namespace oprof {

// Enters frames into a catalog, and names the locations that are new.
//
// A symbol, a location and a whole chain of callers are each known by a 64-bit hash, so a known
// stack takes one look-up however deep it is, and no row has to be kept. The chance that two of a
// full segment's agree is under one in 100 million, and a random seed keeps it so for any input.
class StackInterner {
 public:
  StackInterner();

  // The frames' images must last until the next name_locations().
  void intern(std::span<const Frames* const> stacks, CatalogStream& catalog,
              std::span<InternedSample> interned);
  // Also names generated code whose map came after its samples, as a JVM's does.
  void name_locations(CatalogStream& catalog);
  // The next intern() will be into another catalog.
  void catalog_replaced();

 private:
  struct FrameKeys {
    std::uint64_t place = 0;  // Not mixed yet: few frames need their location looked up.
    std::uint64_t chain = 0;  // Of this frame and all its callers.

    [[nodiscard]] std::uint64_t location() const { return scramble(place); }
  };
  struct NewLocation {
    const CodeImage* image = nullptr;
    std::uint64_t address = 0;
    LocationId id = 0;
  };
  struct UnnamedCode {
    std::uint64_t address = 0;
    Nanoseconds first_sampled = 0;
    LocationId id = 0;
  };
  struct Unnamed {
    std::uint64_t version = 0;
    std::vector<UnnamedCode> locations;
  };

  ImageId image_id(CodeImage* image, CatalogStream& catalog);
  SymbolId symbol_id(const CodeImage& image, std::uint64_t address, NamedCode code,
                     CatalogStream& catalog);
  SymbolId symbol_id(const CodeImage& image, const RuntimeFunction& function,
                     CatalogStream& catalog);
  std::uint64_t place_of(const Frames& stack, const Frame& frame, CatalogStream& catalog);
  std::uint64_t place_of(const Frames& stack, const FrameName& name, CatalogStream& catalog);
  void make_keys(const Frames& stack, FrameKeys* keys, CatalogStream& catalog);
  LocationId location_id(const Frames& stack, const Frame& frame, std::uint64_t key,
                         CatalogStream& catalog);
  LocationId new_named_location(const Frames& stack, const Frame& frame, CatalogStream& catalog);
  StackId new_callers(const Frames& stack, const FrameKeys* keys, CatalogStream& catalog);
  void name_generated_code(CatalogStream& catalog);

  const std::uint64_t seed_;
  std::uint64_t catalog_serial_ = 1;
  IdCache ids_;
  std::vector<FrameKeys> keys_;  // Of the frames of all the stacks in hand.
  std::vector<NewLocation> new_locations_;
  std::unordered_map<std::shared_ptr<CodeImage>, Unnamed> unnamed_;
};

}  // namespace oprof
