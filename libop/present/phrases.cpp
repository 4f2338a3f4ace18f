#include "libop/present/phrases.h"

#include <fmt/format.h>

#include "libop/base/text.h"

namespace oprof {

std::string in_seconds(std::optional<Nanoseconds> time, int decimals) {
  return time ? fmt::format("{:.{}f}", static_cast<double>(*time) / kSecond, decimals) : "-";
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string shortened(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  if (shown.size() <= width) return shown;
  std::size_t cut = width - 3;
  while (cut > 0 && (shown[cut] & 0xc0) == 0x80) --cut;  // Not inside a UTF-8 sequence.
  return shown.substr(0, cut) + "...";
}

}  // namespace oprof
