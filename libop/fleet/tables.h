// A fleet's tables, which docs/fleet.md describes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libop/fleet/clickhouse.h"
#include "libop/model/slice.h"

namespace oprof {

// Names and recordings are stored once for each period of so many days, and expire with it.
inline constexpr std::int64_t kDaysPerPeriod = 32;

inline std::uint32_t period_of(WallTime time) { return time / kDay / kDaysPerPeriod; }

// A row of `samples`. A piece's row describes it, and lies in the same block as its counts.
struct SampleRow {
  static constexpr std::uint8_t kPiece = 0;
  static constexpr std::uint8_t kCount = 1;

  std::uint8_t kind = kPiece;
  WallTime time = 0;        // Within its piece, so not always the start of its tick.
  std::uint16_t ticks = 1;  // Of a count's step, or of a piece's longest.
  std::uint64_t recording = 0;
  std::uint32_t attempt = 0;     // The pieces of a recording with one attempt share no time.
  std::uint64_t generation = 0;  // See Upkeep.
  std::uint64_t origin = 0;
  std::uint64_t host_labels = 0;
  std::uint64_t event_set = 0;  // The piece's event_set().
  std::uint8_t clock = 0;       // The count tells CPU time; the piece has such counts.
  std::uint64_t samples = 0;

  // Of a count. The first seven are ids in `names`.
  std::uint64_t event = 0;
  std::uint64_t context = 0;  // Its application, its comm, and the labels that every report keeps.
  std::uint64_t labels = 0;   // All of them, if those are not all.
  std::uint64_t cgroup = 0;
  std::uint64_t image = 0;  // The leaf's.
  std::uint64_t callers = 0;
  std::uint64_t leaf = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t started = 0;
  std::uint32_t cpu = 0;
  std::uint64_t weight = 0;
  std::uint64_t longest = 0;

  // Of a piece.
  std::uint64_t duration = 0;
  std::uint64_t first_commit = 0;
  std::uint64_t last_commit = 0;
  std::uint64_t busy = 0;
  std::uint64_t idle = 0;
  std::uint8_t lossy = 0;
  std::string_view notices;  // A line each.
  std::string_view facts;    // Its steps, losses and events.
  std::string_view processes;

  void add_to(BlockWriter& block) const;
};

// An hour has slots, and a slot ticks. As two columns of a byte, they take two thirds of the room.
inline constexpr std::int64_t kTicksPerSlot = 200;

// A row's time in SQL, in ticks and in nanoseconds.
inline const std::string kRowTick =
    "(toUInt64(hour) * 36000 + slot * " + std::to_string(kTicksPerSlot) + " + tick)";
inline const std::string kRowTime = "(" + kRowTick + " * 100000000 + nanos)";

// A term of a Where for the rows of the hours that `time` touches, which the index finds.
std::string in_hours_of(TimeRange time);

// Creates the tables, or brings them up to this version's. `cluster` is one of the server's, or
// empty for what the tables already have. Gives the cluster that they are on.
std::string migrate_tables(ClickHouse& server, const std::string& cluster);
// Throws unless this version can read the tables: MissingTable if there are none.
void check_tables(ClickHouse& server);

void drop_partition(ClickHouse& server, const std::string& cluster, const std::string& table,
                    const std::string& partition);

}  // namespace oprof
