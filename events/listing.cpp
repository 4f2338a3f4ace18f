#include "events/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kListWidth = 72;  // After one tab.

std::string wrapped(std::string_view text, std::string_view indent) {
  std::string out;
  std::size_t column = 0;
  for (const std::string_view word : split_words(text)) {
    if (column > 0 && column + 1 + word.size() > kListWidth) {
      out += '\n';
      column = 0;
    }
    out += column == 0 ? indent : " ";
    out += word;
    column += word.size() + 1;
  }
  return out + '\n';
}

std::string one_line(std::string_view text) {
  const auto words = split_words(text);
  return join({words.begin(), words.end()}, " ");
}

std::uint64_t default_mask_of(const ListedEvent& event) {
  std::uint64_t value = 0;
  for (const UnitMask& mask : event.masks) value |= mask.is_default ? mask.value : 0;
  return value;
}

std::string_view mask_category(const ListedEvent& event) {
  if (event.masks.size() == 1) return "mandatory";
  const auto is_bit = [](const UnitMask& mask) {
    return mask.is_default || mask.is_alias || std::has_single_bit(mask.value);
  };
  return std::all_of(event.masks.begin(), event.masks.end(), is_bit) ? "bitmask" : "exclusive";
}

std::string event_text(const ListedEvent& event) {
  std::string out = fmt::format("{}: (counter: all)\n\t{} (min count: {})\n", event.name,
                                one_line(event.description), event.minimum_count);
  if (event.masks.empty()) return out;
  out += fmt::format("\tUnit masks (default {:#x})\n\t----------\n", default_mask_of(event));
  for (const UnitMask& mask : event.masks) {
    out += fmt::format("\t{:#04x}: (name={}) {}\n", mask.value, to_lower(mask.name),
                       one_line(mask.description));
  }
  return out;
}

std::string families_text(std::string_view title, const std::vector<EventFamily>& families) {
  std::string out = families.empty() ? "" : fmt::format("\n{}\n", title);
  for (const EventFamily& family : families) {
    out += wrapped(family.names, "  ") + wrapped(family.remark, "\t");
  }
  return out;
}

std::string attribute(std::string_view name, std::string_view value) {
  std::string out = fmt::format(" {}=\"", name);
  for (const char letter : printable(one_line(value))) {
    const bool special = std::string_view("<>&\"").find(letter) != std::string_view::npos;
    out += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return out + '"';
}

std::string event_xml(const ListedEvent& event, int counters) {
  std::string out =
      fmt::format("<event{}{} counter_mask=\"{}\" min_count=\"{}\"",
                  attribute("event_name", event.name), attribute("desc", event.description),
                  (1ULL << std::clamp(counters, 1, 32)) - 1, event.minimum_count);
  if (event.masks.empty()) return out + "/>\n";
  out += fmt::format(">\n<unit_masks default=\"{}\" category=\"{}\">\n", default_mask_of(event),
                     mask_category(event));
  for (const UnitMask& mask : event.masks) {
    out += fmt::format("<unit_mask mask=\"{}\"{}{}/>\n", mask.value,
                       attribute("desc", mask.description), attribute("name", to_lower(mask.name)));
  }
  return out + "</unit_masks>\n</event>\n";
}

}  // namespace

std::string event_list_text(const EventList& list) {
  std::string out = fmt::format(
      "oprofile: available events for CPU type \"{}\"\n\n"
      "Write an event as NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]. COUNT is the events\n"
      "per sample, or a rate such as 997Hz. See man ophelp.\n\n",
      list.cpu_type);
  for (const ListedEvent& event : list.events) out += event_text(event);
  return out + families_text("More events", list.families) +
         families_text("Not available here", list.unavailable);
}

std::string event_list_xml(const EventList& list) {
  std::string out = fmt::format("<help_events schemaversion=\"2.0\">\n<header{}/>\n",
                                attribute("title", list.cpu_type));
  for (const ListedEvent& event : list.events) out += event_xml(event, list.counters);
  return out + "</help_events>\n";
}

std::string list_events(const Machine& machine) { return event_list_text(survey_events(machine)); }

}  // namespace oprof
