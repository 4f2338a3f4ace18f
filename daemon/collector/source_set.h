#pragma once

#include <cstdint>
#include <vector>

#include "daemon/sources/source.h"

namespace oprof {

// The open sources of one set of settings.
struct SourceSet {
  Sources all;
  std::vector<std::uint32_t> event_order;  // The events' numbers, as they were asked for.
  SourceTraits traits;                     // Of all together.
};

// Throws Error.
SourceSet open_sources(SourceConfig config);

}  // namespace oprof
