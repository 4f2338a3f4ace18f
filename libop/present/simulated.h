#pragma once

#include <algorithm>
#include <string_view>

#include "libop/model/catalog.h"

namespace oprof {

// Every report of such events says so.
inline constexpr std::string_view kSimulatedNotice =
    "The SIM_ events are simulated: a model of a CPU counted them, and no hardware.";

inline bool is_simulated(const Catalog& catalog) {
  return std::ranges::count(catalog.events, EventKind::kSimulated, &Event::kind) != 0;
}

}  // namespace oprof
