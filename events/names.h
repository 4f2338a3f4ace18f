// The event names that mean the same on every CPU: the kernel's generic ones, and OProfile's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/catalog.h"

namespace oprof {

struct GenericEvent {
  std::string name;
  std::string description;
  EventKind kind = EventKind::kHardware;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::string_view alias;

  [[nodiscard]] bool counts_cycles() const;
  [[nodiscard]] bool only_in_kernel() const;
  [[nodiscard]] std::uint64_t minimum_count() const;
};

// Whether a generic event counts what a name of OProfile's says, or is only a near neighbour.
enum class Likeness { kSame, kSameOnIntel, kNear };

// One of the events that Arm's architecture defines, by the kernel's name for it.
struct ArmEvent {
  std::string_view name;
  std::string_view description;
};

// A name from OProfile's tables.
struct LegacyEvent {
  std::string_view name;
  std::string_view generic;
  Likeness likeness = Likeness::kSame;
  std::uint64_t usual_mask = 0;    // The unit mask that old scripts spell out, to no effect.
  std::string_view second_choice;  // A near neighbour, for a CPU without `generic`.
  std::vector<ArmEvent> on_arm;    // Nearer than `generic` is there; the nearest first.
};

const std::vector<GenericEvent>& generic_events();
const std::vector<LegacyEvent>& legacy_events();

// Both ignore case, and give null for a name that is not theirs.
const GenericEvent* find_generic_event(std::string_view name);
const LegacyEvent* find_legacy_event(std::string_view name);

// What OProfile calls the cycle counter on this architecture.
std::string_view cycles_event_name();

}  // namespace oprof
