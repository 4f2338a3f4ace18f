#include "report/waits/common.h"

#include <fmt/format.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

bool has_counts_of(const Profile& profile, EventKind kind) {
  return std::any_of(profile.counts.begin(), profile.counts.end(),
                     [&](const Count& count) { return profile.events[count.event].kind == kind; });
}

void require_counts_of(const Profile& profile, EventKind kind, std::string_view option,
                       std::string_view event, std::string_view command) {
  if (has_counts_of(profile, kind)) return;
  throw Error(
      fmt::format("{} needs the event {}, and the selected profile has none of it", option, event),
      fmt::format("record with `{} COMMAND`, or add --event={} to opcontrol's events", command,
                  event));
}

double percent_of_time(Nanoseconds part, Nanoseconds whole) {
  return whole > 0 ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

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

WaitValue text_or_null(std::string text) {
  return text.empty() ? WaitValue() : WaitValue(std::move(text));
}

}  // namespace oprof
