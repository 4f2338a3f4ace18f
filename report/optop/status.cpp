#include "report/optop/status.h"

#include <fmt/format.h>

#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof::top {
namespace {

Span state_of(const Snapshot& snapshot, const Window& window) {
  if (snapshot.daemon == DaemonState::kNone) return {"stored", Tone::kAccent};
  if (snapshot.daemon == DaemonState::kStopped) return {"daemon stopped", Tone::kHot};
  if (snapshot.daemon == DaemonState::kPaused) return {"daemon paused", Tone::kWarm};
  if (window.end)
    return {*window.end < snapshot.stored.end - window.length / 2 ? "history" : "paused",
            Tone::kWarm};
  if (snapshot.daemon == DaemonState::kSilent) return {"delayed", Tone::kWarm};
  return {"live", Tone::kGood};
}

std::string time_of(TimeRange range) {
  std::string start = format_time(range.begin);
  const bool today = start.substr(0, 10) == format_time(wall_now()).substr(0, 10);
  start[10] = ' ';
  return fmt::format("{} +{}", start.substr(today ? 11 : 5), format_duration(range.length()));
}

}  // namespace

Line status_line(const Snapshot& snapshot, std::optional<EventId> event, const Window& window) {
  const Profile& profile = snapshot.profile;
  Line parts = {state_of(snapshot, window)};
  // Old samples are stored coarsely, and then cover more than was asked for.
  const TimeRange shown = snapshot.shown.spanning(profile.range());
  if (!shown.empty()) parts.push_back({time_of(shown)});
  if (event) {
    const Scale& scale = snapshot.scales[*event];
    parts.push_back({printable(profile.events[*event].name), Tone::kStrong});
    parts.push_back({scale.format(scale.total) + (scale.by_weight ? "" : " samples")});
  }
  std::uint64_t lost = 0;
  for (const Loss& loss : profile.losses) lost += loss.count;
  if (lost > 0) parts.push_back({fmt::format("{} lost", lost), Tone::kHot});
  if (!profile.damage.empty()) {
    parts.push_back({fmt::format("{} damaged", profile.damage.size()), Tone::kHot});
  }
  if (!profile.absent_hosts.empty()) {
    parts.push_back({fmt::format("{} late or silent", profile.absent_hosts.size()), Tone::kHot});
  }
  if (const auto idle = idle_percent(profile))
    parts.push_back({fmt::format("{:.0f}% idle", *idle)});
  if (event && profile.events[*event].kind == EventKind::kSimulated)
    parts.push_back({"simulated", Tone::kWarm});
  if (event && !profile.events[*event].requested.empty()) {
    parts.push_back({"in place of " + printable(profile.events[*event].requested), Tone::kWarm});
  }
  return join_spans(parts, "  ");
}

Line join_spans(const Line& parts, const std::string& separator) {
  Line line;
  for (const Span& part : parts) {
    if (!line.empty()) line.push_back({separator, Tone::kFaint});
    line.push_back(part);
  }
  return line;
}

}  // namespace oprof::top
