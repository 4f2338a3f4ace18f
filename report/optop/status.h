#pragma once

#include <optional>
#include <string>

#include "report/optop/feed.h"
#include "report/optop/table.h"

namespace oprof::top {

// The top line: whether this is live, the time shown, the event's total, and what was lost.
Line status_line(const Snapshot& snapshot, std::optional<EventId> event, const Window& window);

// The parts with a faint separator between them.
Line join_spans(const Line& parts, const std::string& separator);

}  // namespace oprof::top
