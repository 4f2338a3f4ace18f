// What ophelp and `opcontrol --list-events` print.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "events/machine.h"
#include "events/pfm.h"

namespace oprof {

struct ListedEvent {
  std::string name;
  std::string description;
  std::uint64_t code = 0;
  std::uint64_t minimum_count = 1;
  std::vector<UnitMask> masks;
};

// Events that are spelled by a pattern, or that this machine lacks.
struct EventFamily {
  std::string names;
  std::string remark;
};

struct EventList {
  std::string cpu_type;
  int counters = 0;
  std::vector<ListedEvent> events;
  std::vector<EventFamily> families;
  std::vector<EventFamily> unavailable;
};

// Asks the kernel which events it takes.
EventList survey_events(const Machine& machine = {});

std::string event_list_text(const EventList& list);
std::string event_list_xml(const EventList& list);

// The events that this machine can sample, and why it cannot sample the rest.
std::string list_events(const Machine& machine = {});

}  // namespace oprof
