#include "report/waits/common.h"

#include <fmt/format.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

CpuClock::CpuClock(const Profile& profile) : profile_(profile) {
  for (EventId id = 0; id < profile.events.size(); ++id) {
    const Event& event = profile.events[id];
    if (event.kind == EventKind::kTimer) {
      event_ = id;
      return;
    }
    const std::string name = to_lower(event.name);
    const bool cycles = name == "cycles" || name == "cpu-cycles" || name == "cpu_cycles" ||
                        name == "cpu_clk_unhalted";
    if (cycles && event.frequency_hz != 0 && !event_) event_ = id;
  }
}

Nanoseconds CpuClock::time_of(const Count& count) const {
  if (count.event != event_ || profile_.tasks[count.task].pid == 0) return 0;
  const Event& event = profile_.events[count.event];
  return static_cast<Nanoseconds>(event.kind == EventKind::kTimer
                                      ? count.weight
                                      : count.samples * (kSecond / event.frequency_hz));
}

Nanoseconds runnable_time(const Profile& profile, const Count& count) {
  const bool runnable = profile.events[count.event].kind == EventKind::kOffCpu &&
                        profile.strings[profile.labels[count.label].subject] == kRunnableSubject;
  return runnable ? static_cast<Nanoseconds>(count.weight) : 0;
}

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

std::string in_seconds(Nanoseconds time, int decimals) {
  return fmt::format("{:.{}f}", static_cast<double>(time) / kSecond, decimals);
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
