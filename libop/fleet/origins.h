// Where a fleet's samples came from.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/fleet/clickhouse.h"
#include "libop/model/profile.h"
#include "libop/store/recording.h"

namespace oprof {

// A recording, as one run of opship described it: with its host's name and labels.
struct Origin {
  Recording recording;
  Nanoseconds interval = 0;  // Between that opship's batches.

  // These are the columns of a SampleRow.
  [[nodiscard]] std::uint64_t id() const;
  [[nodiscard]] std::uint64_t recording_id() const;
  [[nodiscard]] std::uint64_t labels_id() const;

  // Each day has such a row, at or before the time of its first piece.
  void write(ClickHouse& server, WallTime since) const;
};

struct KnownOrigin : Origin {
  std::uint64_t stored_id = 0;
  WallTime since = 0;  // The last such time.
};

// Those that have samples in `time`, or in the week before it; oldest first. There may be more than
// `hosts` chooses.
std::vector<KnownOrigin> read_origins(ClickHouse& server, const std::vector<std::string>& hosts,
                                      TimeRange time);

}  // namespace oprof
