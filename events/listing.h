// What ophelp and `opcontrol --list-events` print.
#pragma once

#include <string>

#include "events/machine.h"

namespace oprof {

// The events that this machine can sample, and why it cannot sample the rest.
std::string list_events(const Machine& machine = {});

}  // namespace oprof
