#pragma once

#include <optional>
#include <string>

#include "libop/fleet/clickhouse.h"

namespace oprof {

struct FleetAges {
  std::optional<Nanoseconds> roll_up;
  std::optional<Nanoseconds> expire;
};

// Rolls up, and removes, the days (in UTC) that ended longer ago than that by the server's clock.
// It may be killed, and run beside hosts that ship, readers, and itself.
void age_fleet(ClickHouse& server, const std::string& cluster, const FleetAges& ages);

}  // namespace oprof
