#pragma once

#include <optional>

#include "libop/fleet/clickhouse.h"
#include "libop/model/profile.h"
#include "libop/query/specification.h"

namespace oprof {

// Sums what is selected. The result may have no counts. Nothing if a roll-up or a repeated piece
// came while it read, so that it must be asked again.
std::optional<Profile> load_from_fleet(ClickHouse& server, const Specification& specification,
                                       const Detail& detail, TimeRange time);

}  // namespace oprof
