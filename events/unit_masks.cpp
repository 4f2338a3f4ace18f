#include "events/unit_masks.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "events/spec.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

using MaskChoice = std::vector<const UnitMask*>;

MaskChoice masks_for_number(const ModelEvent& event, std::uint64_t number) {
  const UnitMask* exact = nullptr;
  MaskChoice parts;
  std::uint64_t covered = 0;
  for (const UnitMask& mask : event.masks) {
    if (mask.is_alias) continue;
    if (mask.value == number && (exact == nullptr || mask.is_default)) exact = &mask;
    if ((mask.value & ~number) == 0 && (mask.value & ~covered) != 0) {
      parts.push_back(&mask);
      covered |= mask.value;
    }
  }
  if (exact != nullptr) return {exact};
  return covered == number ? parts : MaskChoice();
}

MaskChoice default_masks(const ModelEvent& event) {
  MaskChoice chosen;
  for (const UnitMask& mask : event.masks) {
    if (mask.is_default) chosen.push_back(&mask);
  }
  return chosen.empty() ? masks_for_number(event, 0) : chosen;
}

MaskChoice masks_named(const ModelEvent& event, const std::vector<std::string_view>& names) {
  MaskChoice chosen;
  for (const std::string_view name : names) {
    for (const UnitMask& mask : event.masks) {
      if (equals_ignoring_case(mask.name, name)) chosen.push_back(&mask);
    }
  }
  return chosen;
}

// libpfm4 has no flag for the events that Intel defines only with PEBS.
bool works_only_precisely(const ModelEvent& event, const UnitMask& mask) {
  return event.name == "MEM_TRANS_RETIRED" || mask.name == "PREC_DIST" ||
         mask.name == "LATENCY_ABOVE_THRESHOLD" || mask.name == "LOAD_LATENCY" ||
         mask.name == "STORE_LATENCY";
}

}  // namespace

std::optional<MaskedEvent> apply_unit_mask(const Pfm& pfm, const ModelEvent& event,
                                           const std::string& mask) {
  const auto number = unit_mask_number(mask);
  const bool by_name = !mask.empty() && !number;
  const MaskChoice chosen = by_name  ? masks_named(event, split(mask, '+'))
                            : number ? masks_for_number(event, *number)
                                     : default_masks(event);
  if (number && chosen.empty()) return std::nullopt;

  MaskedEvent masked{.description = event.description};
  masked.offers_precision = event.precise && (event.masks.empty() || !chosen.empty());
  std::vector<std::string> names;
  for (const UnitMask* part : chosen) {
    names.push_back(part->name);
    masked.mask |= part->value;
    masked.offers_precision = masked.offers_precision && part->precise;
    masked.needs_precision = masked.needs_precision || works_only_precisely(event, *part);
  }
  // A list by name goes as typed, since it may also hold libpfm4's modifiers, such as c=1.
  std::string attributes = by_name ? mask : join(names, "+");
  masked.mask_name = to_lower(attributes);
  std::replace(attributes.begin(), attributes.end(), '+', ':');
  if (pfm.encode(event, attributes, masked.attr)) return masked;
  // libpfm4 refuses some combinations by name that it takes as a number.
  if (number && pfm.encode(event, fmt::format("{:#x}", *number), masked.attr)) return masked;
  return std::nullopt;
}

void refuse_unit_mask(const ModelEvent& event, const std::string& mask) {
  std::vector<std::string> choices;
  for (const UnitMask& known : event.masks) {
    if (!known.is_alias) {
      choices.push_back(fmt::format("{} ({:#x})", to_lower(known.name), known.value));
    }
  }
  throw Error(mask.empty() ? fmt::format("Event {} needs a unit mask", event.name)
                           : fmt::format("Invalid unit mask {} for event {}", mask, event.name),
              choices.empty() ? "it has none: write 0" : "choose from " + join(choices, ", "));
}

}  // namespace oprof
