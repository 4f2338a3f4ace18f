#pragma once

#include <cstdint>
#include <vector>

#include "libop/model/catalog.h"

namespace oprof {

class CodeImage;

struct Frame {
  CodeImage* image = nullptr;  // Null where nothing is known to be mapped.
  std::uint64_t address = 0;   // As in a Location.
};

// A sample's stack, not yet in any catalog. Reuse one, to spare the allocation.
struct Frames {
  std::vector<Frame> frames;  // The leaf, then its callers. Never empty once unwound.
  StackEnd end = StackEnd::kNotRecorded;
  CodeImage* application = nullptr;
  Nanoseconds time = 0;
};

struct InternedSample {
  LocationId leaf = kUnmappedLocation;
  StackId callers = stack_root(StackEnd::kNotRecorded);
  ImageId application = kUnmappedImage;  // For Task::application.
};

}  // namespace oprof
