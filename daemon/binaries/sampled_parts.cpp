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
    code.push_back(binary.place_of(function, address));
    auto place = std::partition_point(places.begin(), places.end(), [&](const UnitPlace& each) {
      return each.code.end <= function.start;
    });
    for (; place != places.end() && place->code.start < function.end; ++place) {
      units.push_back(place->unit);
    }
  }
  code = joined(std::move(code), kPaddingBetweenFunctions);
  std::ranges::sort(units, {}, &AddressRange::start);
  units.erase(std::unique(units.begin(), units.end()), units.end());
}

}  // namespace oprof
