#include "report/opship/ageing.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "libop/base/console.h"
#include "libop/fleet/names.h"
#include "libop/fleet/pieces.h"
#include "libop/fleet/tables.h"
#include "libop/fleet/upkeep.h"

namespace oprof {
namespace {

// This bounds the server's memory for one statement.
constexpr std::size_t kRecordingsAtOnce = 100;

std::vector<std::uint64_t> select_numbers(ClickHouse& server, const std::string& sql,
                                          const Where& where = {}) {
  std::vector<std::uint64_t> numbers;
  server.select(sql, where, [&](AnswerRow& row) { numbers.push_back(row.number()); });
  return numbers;
}

std::uint64_t select_number(ClickHouse& server, const std::string& sql, const Where& where = {}) {
  const std::vector<std::uint64_t> numbers = select_numbers(server, sql, where);
  return numbers.empty() ? 0 : numbers.front();
}

std::string day_name(std::uint32_t day) {
  return fmt::format("the day from {}", format_time(day * kDay));
}

// Sums a day's counts by the hour and over CPUs. Of a level, each process's last reading in an hour
// stays. Pieces stay as they are, so that hosts still see what has been sent.
class RollUp {
 public:
  RollUp(ClickHouse& server, std::uint32_t day)
      : server_(server), day_(day), time_{day * kDay, (day + 1) * kDay} {}

  // False if what it read has changed meanwhile.
  bool run() {
    const std::uint64_t after = Upkeep::read(server_).generation_to_write(day_) / 2;
    number_ = std::max<std::uint64_t>(after + 1, wall_now());
    Upkeep::write(server_, day_, Upkeep::Step::kBegun, number_);
    upkeep_ = Upkeep::read(server_);
    const std::uint64_t pieces = count_pieces();
    find_levels();
    for (WallTime hour = time_.begin; hour < time_.end; hour += kHour)
      add_hour({hour, hour + kHour});
    if (count_pieces() != pieces || Upkeep::read(server_).generation_to_write(day_) != 2 * number_)
      return false;
    Upkeep::write(server_, day_, Upkeep::Step::kDone, number_);
    return true;
  }

 private:
  [[nodiscard]] Where earlier_rows(TimeRange time) const {
    return upkeep_.rows_of(time).with(fmt::format("generation < {}", 2 * number_ - 1));
  }

  std::uint64_t count_pieces() {
    const Where where = earlier_rows(time_);
    return select_number(
        server_, fmt::format("SELECT count() FROM {} WHERE kind = 0 AND {}", table_, where.sql()),
        where);
  }

  void find_levels() {
    CatalogBuilder unused;
    for (const NameReader::NumberedEvent& it : NameReader(server_, time_, unused).events()) {
      if (it.event.measure.is_level) is_level_ += fmt::format(" OR event = {}", it.id);
    }
  }

  void add_hour(TimeRange hour) {
    const Survey survey(server_, earlier_rows(hour), hour);
    std::set<std::uint64_t> distinct;
    for (const Piece& piece : survey.pieces()) distinct.insert(piece.recording);
    const std::vector<std::uint64_t> recordings(distinct.begin(), distinct.end());
    for (std::size_t at = 0; at < recordings.size(); at += kRecordingsAtOnce) {
      const std::size_t last = std::min(at + kRecordingsAtOnce, recordings.size()) - 1;
      add_rows(survey.of_pieces(earlier_rows(hour))
                   .with(fmt::format("recording >= {} AND recording <= {}", recordings[at],
                                     recordings[last])));
    }
  }

  void add_rows(const Where& where) {
    // `kept` are copied, and `changed` get `values`.
    const auto copy = [&](const std::string& kept, const std::string& changed,
                          const std::string& values, const std::string& rest) {
      server_.execute(
          fmt::format(
              "INSERT INTO {0} (kind, hour, recording, origin, host_labels, event_set, clock, {1}, "
              "generation{2}) SELECT {7} kind, hour, recording, origin, host_labels, event_set, "
              "clock, {1}, "
              "toUInt64({3}){4} FROM {0} WHERE {5} AND {6}",
              table_, kept, changed, 2 * number_ - 1, values, where.sql(), rest,
              changed.empty() ? "DISTINCT" : ""),
          where);
    };
    copy(
        "slot, tick, nanos, ticks, samples, duration, first_commit, last_commit, busy, idle, "
        "lossy, notices, facts, processes",
        "", "", "kind = 0");
    const auto sum = [&](const std::string& time, std::int64_t ticks, const std::string& rows) {
      const std::string kept =
          time + "event, context, labels, cgroup, image, callers, leaf, pid, tid, started";
      copy(kept, ", ticks, cpu, samples, weight, longest",
           fmt::format(", toUInt16({}), toUInt32({}), {}, {}, max(longest)", ticks, kAnyCpu,
                       where.sum_of("samples"), where.sum_of("weight")),
           fmt::format("kind = 1 AND {} GROUP BY kind, hour, recording, origin, host_labels, "
                       "event_set, clock, {}",
                       rows, kept));
    };
    sum("", kHour / kTick, fmt::format("NOT ({})", is_level_));
    if (is_level_ == "0") return;
    sum("slot, tick, nanos, ", 1,
        fmt::format("({0}, {1}) GLOBAL IN (SELECT {0}, max({1}) FROM {2} WHERE kind = 1 AND ({3}) "
                    "AND {4} GROUP BY {0})",
                    "recording, event, pid, started", kRowTime, table_, is_level_, where.sql()));
  }

  ClickHouse& server_;
  const std::string table_ = server_.table("samples");
  std::uint32_t day_;
  TimeRange time_;
  std::uint64_t number_ = 0;
  Upkeep upkeep_;
  std::string is_level_ = "0";
};

using DayAndGeneration = std::pair<std::uint32_t, std::uint64_t>;

// A roll-up copies pieces first, so no partition is without them.
std::vector<DayAndGeneration> sample_partitions(ClickHouse& server) {
  std::vector<DayAndGeneration> partitions;
  server.select(fmt::format("SELECT intDiv(hour, 24) AS day, generation FROM {} WHERE kind = 0 "
                            "GROUP BY day, generation ORDER BY day",
                            server.table("samples")),
                {}, [&](AnswerRow& row) {
                  const auto day = static_cast<std::uint32_t>(row.number());
                  partitions.emplace_back(day, row.number());
                });
  return partitions;
}

void drop_replaced(ClickHouse& server, const std::string& cluster) {
  const Upkeep upkeep = Upkeep::read(server);
  for (const auto& [day, generation] : sample_partitions(server)) {
    if (!upkeep.is_replaced(day, generation)) continue;
    drop_partition(server, cluster, "samples", fmt::format("({}, {})", day, generation));
    if (day * kDay < upkeep.expired_before()) note("Removed " + day_name(day) + ".");
  }
  for (const char* table : {"names", "origins"}) {
    for (const std::uint64_t period : select_numbers(
             server, fmt::format("SELECT DISTINCT period FROM {} WHERE period < {}",
                                 server.table(table), period_of(upkeep.expired_before())))) {
      drop_partition(server, cluster, table, std::to_string(period));
    }
  }
}

}  // namespace

void age_fleet(ClickHouse& server, const std::string& cluster, const FleetAges& ages) {
  const auto now = static_cast<WallTime>(select_number(server, "SELECT toUInt64(now())")) * kSecond;
  const auto first_younger_day = [&](std::optional<Nanoseconds> age) -> std::uint32_t {
    return age ? std::max<WallTime>(now - *age, 0) / kDay : 0;
  };
  if (const std::uint32_t day = first_younger_day(ages.expire);
      day * kDay > Upkeep::read(server).expired_before()) {
    Upkeep::write(server, day, Upkeep::Step::kExpiredBefore);
  }
  drop_replaced(server, cluster);

  std::set<std::uint32_t> days;
  for (const auto& [day, generation] : sample_partitions(server)) {
    if (day < first_younger_day(ages.roll_up) && !Upkeep::is_roll_up(generation)) days.insert(day);
  }
  for (const std::uint32_t day : days) {
    if (!RollUp(server, day).run())
      throw FleetUnavailable(day_name(day) + " changed while it was being rolled up");
    drop_replaced(server, cluster);
    note("Rolled up " + day_name(day) + ".");
  }
}

}  // namespace oprof
