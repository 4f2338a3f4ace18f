#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/images/jit_process.h"
#include "daemon/images/registry.h"

namespace oprof {

// Enters frames into a catalog, and names each location when it first appears.
class ImageRegistry::Interner {
 public:
  InternedSample intern(const Frames& frames, CatalogBuilder& catalog);
  // Names generated code whose map came after its samples, as a JVM's does.
  void name_late(CatalogBuilder& catalog);
  void catalog_replaced();

 private:
  struct Caller {
    std::uint64_t address = 0;
    ImageId image = kUnmappedImage;
    StackId stack = 0;
  };
  // A program's last stack, root first. The next shares most of it, which spares the look-ups.
  struct RecentStack {
    StackEnd end = StackEnd::kNotRecorded;
    std::vector<Caller> callers;
  };
  struct Unnamed {
    std::shared_ptr<JitProcess> process;  // Owns the image.
    std::uint64_t version = 0;
    std::unordered_map<LocationId, Nanoseconds> first_sampled;
  };

  ImageId image_id(CodeImage* image, CatalogBuilder& catalog);
  LocationId location_id(const Frame& frame, Nanoseconds time, CatalogBuilder& catalog);
  LocationId changing_location_id(const Frame& frame, Nanoseconds time, CatalogBuilder& catalog);

  std::uint64_t catalog_serial_ = 1;
  std::array<RecentStack, 16> recent_;
  std::unordered_map<JitImage*, Unnamed> unnamed_;
};

}  // namespace oprof
