#include "daemon/binaries/sampled_parts.h"

#include <algorithm>

namespace oprof {

SampledParts::SampledParts(const ParsedBinary& binary, std::vector<std::uint64_t> addresses) {
  constexpr std::uint64_t kAroundUnknownCode = 4096;
  constexpr std::uint64_t kPaddingBetweenFunctions = 64;
  const std::span<const UnitPlace> places = binary.units();
  std::ranges::sort(addresses);
  AddressRange function;
  for (const std::uint64_t address : addresses) {
    if (function.holds(address)) continue;
    const std::optional<NamedCode> known = binary.extent_at(address);
    function = known ? AddressRange{known->start, known->start + known->size}
                     : AddressRange{address - std::min(address, kAroundUnknownCode),
                                    address + kAroundUnknownCode};
    const AddressRange in_file = binary.place_of(function, address);
    bool is_a_unit = false;
    auto place = std::partition_point(places.begin(), places.end(), [&](const UnitPlace& each) {
      return each.code.end <= function.start;
    });
    for (; place != places.end() && place->code.start < function.end; ++place) {
      if (place->unit != AddressRange()) units.push_back(place->unit);
      is_a_unit |= place->unit == AddressRange() && place->code.holds(function.start);
    }
    // Joined over padding, code could take in a small unit, which would then seem to be kept.
    (is_a_unit ? units : code).push_back(in_file);
  }
  code = joined(std::move(code), kPaddingBetweenFunctions);
  std::ranges::sort(units, {}, &AddressRange::start);
  units.erase(std::unique(units.begin(), units.end()), units.end());
}

}  // namespace oprof
