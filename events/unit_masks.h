#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>

#include "events/pfm.h"

namespace oprof {

// One of a CPU model's own events, with its unit mask chosen.
struct MaskedEvent {
  perf_event_attr attr{};
  std::uint64_t mask = 0;
  std::string mask_name;
  std::string description;
  bool offers_precision = false;
  bool needs_precision = false;
};

// `mask` is a number, names joined by '+', or empty for the event's default.
// Nothing if the event has no such mask.
std::optional<MaskedEvent> apply_unit_mask(const Pfm& pfm, const ModelEvent& event,
                                           const std::string& mask);

[[noreturn]] void refuse_unit_mask(const ModelEvent& event, const std::string& mask);

}  // namespace oprof
