#include "libop/present/header.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/base/time_ranges.h"
#include "libop/present/damage.h"
#include "libop/present/heap.h"
#include "libop/present/hosts.h"
#include "libop/present/simulated.h"

namespace oprof {
namespace {

constexpr std::size_t kGapsListed = 3;
// With fewer, a share of 50% is uncertain by more than 10 points.
constexpr std::uint64_t kFewSamples = 100;

void add_time_lines(const Profile& profile, std::vector<std::string>& lines) {
  const TimeRange range = profile.range();
  if (range.empty()) return;
  const Nanoseconds covered = total_length(profile.coverage);
  std::string line = fmt::format("Time: {} to {}, {} recorded", format_time(range.begin),
                                 format_time(range.end), format_duration(covered));
  if (profile.coarsest_step > kTick) {
    line += " in steps of up to " + format_duration(profile.coarsest_step);
  }
  if (const auto idle = idle_percent(profile)) line += fmt::format(", CPUs {:.1f}% idle", *idle);
  lines.push_back(line);

  const std::vector<TimeRange> gaps = gaps_of(profile);
  for (std::size_t i = 0; i < std::min(gaps.size(), kGapsListed); ++i) {
    lines.push_back(fmt::format("Gap: {} to {} ({})", format_time(gaps[i].begin),
                                format_time(gaps[i].end), format_duration(gaps[i].length())));
  }
  if (gaps.size() > kGapsListed) {
    lines.push_back(fmt::format("Gap: {} more, which --timeline shows", gaps.size() - kGapsListed));
  }
}

void add_event_notes(const Event& event, const Scale& scale, std::vector<std::string>& lines) {
  if (!event.requested.empty()) {
    lines.push_back(fmt::format("Note: {} was recorded in place of {}, which was not available",
                                event.name, event.requested));
  }
  if (scale.rate_varied) {
    lines.push_back(fmt::format("Note: the period of {} varied; samples are scaled to one of {} {}",
                                event.name, scale.period(), event.unit()));
  }
  if (scale.by_weight) {
    lines.push_back(fmt::format("Note: {} is shown in {}, {} in all{}", event.name, scale.unit,
                                scale.format(scale.total),
                                heap_sample_bytes(event) == 0 ? "" : ", estimated from samples"));
  }
}

}  // namespace

std::vector<EventId> counted_events(const std::vector<Scale>& scales) {
  std::vector<EventId> events;
  for (EventId event = 0; event < scales.size(); ++event) {
    if (scales[event].has_counts) events.push_back(event);
  }
  return events;
}

std::vector<std::string> header_lines(const Profile& profile, const std::vector<Scale>& scales) {
  std::vector<std::string> lines = {cpu_line(profile)};
  for (const EventId event : counted_events(scales)) {
    lines.push_back(counted_line(profile.events[event], scales[event]));
  }
  for (std::string& line : remark_lines(profile, scales)) lines.push_back(std::move(line));
  return lines;
}

std::string cpu_line(const Profile& profile) {
  if (profile.hosts.empty()) return "CPU: unknown";
  const Host& host = profile.hosts.front();
  std::string line = "CPU: " + (host.cpu_model.empty() ? host.architecture : host.cpu_model);
  if (host.cpu_mhz > 0) line += fmt::format(", speed {:g} MHz (estimated)", host.cpu_mhz);
  return printable(line);
}

std::string counted_line(const Event& event, const Scale& scale) {
  std::string mask_name = event.unit_mask_name;
  if (mask_name.empty()) mask_name = event.unit_mask == 0 ? "No unit mask" : "multiple flags";
  std::string description = event.description.empty() ? event.name : event.description;
  if (event.kernel != event.user) description += event.kernel ? ", kernel only" : ", user only";
  return printable(fmt::format("Counted {} events ({}) with a unit mask of 0x{:02x} ({}) count {}",
                               event.name, description, event.unit_mask, mask_name,
                               shown_count(event, scale)));
}

std::vector<std::string> loss_lines(const Profile& profile) {
  std::vector<std::string> lines;
  lines.reserve(profile.losses.size() + profile.damage.size());
  for (const Loss& loss : profile.losses) lines.push_back("Loss: " + describe(loss));
  for (const Damage& file : profile.damage) lines.push_back("Loss: " + printable(describe(file)));
  return lines;
}

std::vector<std::string> export_comments(const Profile& profile) {
  std::vector<std::string> lines = loss_lines(profile);
  if (is_simulated(profile)) lines.push_back(fmt::format("Note: {}", kSimulatedNotice));
  return lines;
}

std::vector<std::string> remark_lines(const Profile& profile, const std::vector<Scale>& scales) {
  std::vector<std::string> lines;
  if (const std::vector<std::string> hosts = host_names(profile); hosts.size() > 1) {
    lines.push_back("Hosts: " + some_of(hosts));
  }
  add_time_lines(profile, lines);
  for (std::string& line : loss_lines(profile)) lines.push_back(std::move(line));
  for (const EventId event : counted_events(scales)) {
    add_event_notes(profile.events[event], scales[event], lines);
  }
  for (const std::string& notice : profile.notices) lines.push_back("Note: " + notice);
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::optional<std::string> few_samples_warning(const Profile& profile,
                                               const std::vector<Scale>& scales) {
  for (const EventId id : counted_events(scales)) {
    const Event& event = profile.events[id];
    const Scale& scale = scales[id];
    const bool counts_every_hit = scale.total.weight == scale.total.samples;
    if (scale.by_weight || counts_every_hit || scale.total.samples >= kFewSamples) continue;
    return printable(fmt::format(
        "only {} {} of {}: too few to trust the shares; profile for longer or at a higher rate",
        scale.total.samples, scale.total.samples == 1 ? "sample" : "samples", event.name));
  }
  return std::nullopt;
}

std::uint64_t shown_count(const Event& event, const Scale& scale) {
  return scale.total.samples == 0 || is_heap(event.kind) ? event.count : scale.period();
}

std::vector<TimeRange> gaps_of(const Profile& profile) {
  return gaps_in(profile.range(), profile.coverage);
}

std::optional<double> idle_percent(const Profile& profile) {
  const Nanoseconds all = profile.busy_time + profile.idle_time;
  if (all <= 0) return std::nullopt;
  return 100 * static_cast<double>(profile.idle_time) / static_cast<double>(all);
}

std::string describe(const Loss& loss) {
  const LossText text = describe(loss.cause);
  return fmt::format("{} {}; {}", loss.count, text.what, text.remedy);
}

LossText describe(LossCause cause) {
  switch (cause) {
    case LossCause::kRingFull:
      return {"ring_full", "samples lost to a full ring",
              "lower the rate, or record without stacks"};
    case LossCause::kThrottled:
      return {"throttled", "samples (estimated) not taken while the kernel throttled the event",
              "lower the rate, or raise kernel.perf_event_max_sample_rate"};
    case LossCause::kTaskRecords:
      return {"task_records", "records of forks, execs and mappings lost",
              "give the recorder more CPU time, or short processes may go unnamed"};
    case LossCause::kDiskFull:
      return {"disk_full", "samples lost to a full disk", "free some space, or set --max-size"};
    case LossCause::kBacklog:
      return {"backlog", "samples lost while the recorder was behind",
              "lower the rate, or give the recorder more CPU time"};
    case LossCause::kTableFull:
      return {"table_full", "waits that did not fit in the kernel's table",
              "profile fewer processes, as with operf COMMAND"};
    case LossCause::kMalformed:
      return {"malformed", "records that could not be decoded", "see the recorder's log"};
    case LossCause::kSkipped:
      return {"skipped", "samples (estimated) that the kernel skipped, as it does inside BPF",
              "record with -e TIMER, which skips none"};
    case LossCause::kHeapAllocations:
      return {"heap_allocations", "allocations not recorded while the recorder was behind",
              "try a larger --heap=BYTES"};
    case LossCause::kHeapFrees:
      return {"heap_frees", "frees not recorded, so live and peak memory are unsure",
              "try a larger --heap=BYTES"};
    case LossCause::kSizeLimit:
      return {"size_limit", "events past the trace's size limit", "trace for a shorter time"};
    case LossCause::kExactEvents:
      return {"exact_events", "waits, calls or interrupts lost while the recorder was behind",
              "record fewer events or processes, or without stacks"};
  }
  return {"other", "samples lost for a reason that this version does not know",
          "read the profile with the version that recorded it"};
}

}  // namespace oprof
