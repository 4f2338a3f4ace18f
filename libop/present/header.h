// What a report says of a profile before its rows. All text is printable, without line ends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/present/numbers.h"

namespace oprof {

// The events that have counts, in the profile's order: a report's columns.
std::vector<EventId> counted_events(const std::vector<Scale>& scales);

// "CPU: ...", a "Counted ..." line for each counted event, then remark_lines().
std::vector<std::string> header_lines(const Profile& profile, const std::vector<Scale>& scales);

std::string cpu_line(const Profile& profile);
std::string counted_line(const Event& event, const Scale& scale);
// A "Loss: ..." line for each cause of lost samples, and for each damaged file.
std::vector<std::string> loss_lines(const Profile& profile);
// For a format that has no header: loss_lines(), and that events are simulated.
std::vector<std::string> export_comments(const Profile& profile);
// The time covered, gaps, the idle share, loss_lines(), fallbacks and the recorder's notices.
// None starts with a hexadecimal digit, which op2calltree would read as a row.
std::vector<std::string> remark_lines(const Profile& profile, const std::vector<Scale>& scales);

// What to tell the user on stderr if the shares cannot be trusted.
std::optional<std::string> few_samples_warning(const Profile& profile,
                                               const std::vector<Scale>& scales);

// The count in "Counted ... count N" and in a column's title.
std::uint64_t shown_count(const Event& event, const Scale& scale);
// The stretches within the profile's range when nothing was recorded.
std::vector<TimeRange> gaps_of(const Profile& profile);
// From 0 to 100, of all CPUs' time; nothing if it was not recorded.
std::optional<double> idle_percent(const Profile& profile);

struct LossText {
  std::string_view key;   // For machines: "ring_full".
  std::string_view what;  // After the number: "samples lost to a full ring".
  std::string_view remedy;
};
LossText describe(LossCause cause);
// "12 samples lost to a full ring; lower the rate ..."
std::string describe(const Loss& loss);

}  // namespace oprof
