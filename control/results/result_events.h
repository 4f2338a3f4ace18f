// The events that other tools' counts become.
#pragma once

#include <string>
#include <string_view>

#include "libop/model/event.h"

namespace oprof {

inline Event exact_event(std::string name, std::string description, EventKind kind) {
  return {.name = std::move(name), .description = std::move(description), .kind = kind, .count = 1};
}

// One that we know nothing of but its name and unit.
inline Event imported_event(std::string name, Unit unit = Unit::kEvents) {
  const EventKind kind = name.starts_with("SIM_") ? EventKind::kSimulated : EventKind::kImported;
  Event event =
      exact_event(std::move(name),
                  kind == EventKind::kSimulated ? "simulated, and imported" : "imported", kind);
  event.measure.unit = unit;
  return event;
}

inline Event imported_heap_event(EventKind kind) {
  if (kind == EventKind::kHeapLive) return exact_event("HEAP_LIVE", "live bytes, imported", kind);
  if (kind == EventKind::kHeapPeak)
    return exact_event("HEAP_PEAK", "live bytes at the peak, imported", kind);
  return exact_event("HEAP_ALLOCATED", "allocated bytes, imported", kind);
}

inline Event imported_timer(std::uint64_t period_ns) {
  return {.name = "TIMER", .description = "CPU time, imported", .count = period_ns};
}

}  // namespace oprof
