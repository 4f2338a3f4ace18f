// The grammar of an event specification. Nothing here asks the machine.
//
//   NAME[:label=VALUES][:if=FILTER][:COUNT[:UNITMASK[:KERNEL[:USER]]]]
//
// A name may itself hold colons, as in sched:sched_switch:100 or uprobe:/bin/app:ns::run:100.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

enum class EventSource { kNamed, kTracepoint, kUprobe, kKprobe, kWatchpoint, kCalls, kUsdt };

inline constexpr int kBestPrecision = 4;  // The highest of the levels 1 to 3 that is offered.

struct EventSpec {
  EventSource source = EventSource::kNamed;
  // Without the prefix and escapes: NAME; SUBSYSTEM, EVENT; PATH, SYMBOL; SYMBOL; ADDRESS, ACCESS;
  // FILE, GLOB; PATH, PROVIDER, NAME.
  std::vector<std::string> words;
  std::string labels;  // See probe_values.h for these two.
  std::string filter;
  std::uint64_t count = 0;  // 0 for the default.
  bool count_is_rate = false;
  std::string unit_mask;           // A number, or names joined by '+'. Empty for the default.
  bool mask_before_count = false;  // As libpfm4 writes it: INST_RETIRED:ANY_P:100000.
  bool kernel = true;
  bool user = true;
  int precision = 0;  // From perf's :p, :pp, :ppp and :P.

  [[nodiscard]] bool reads_values() const { return !labels.empty() || !filter.empty(); }
  // As reports show it.
  [[nodiscard]] std::string name() const;
  // With every field, in a form that parses back to this.
  [[nodiscard]] std::string text(bool with_count = true) const;
};

struct SpecSyntax {
  bool has_count = true;  // ocount's specs have none.
  // Decides what "A:B" means. Where it is empty, a tracepoint needs its prefix.
  std::function<bool(const std::string& subsystem, const std::string& event)> is_tracepoint;
};

// Throws Error.
EventSpec parse_event_spec(std::string_view text, const SpecSyntax& syntax = {});

bool is_glob(std::string_view word);

// Decimal, hexadecimal after "0x", or octal after "0". Nothing for a mask given by name.
std::optional<std::uint64_t> unit_mask_number(std::string_view mask);

}  // namespace oprof
