#include "libop/fleet/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "libop/base/text.h"
#include "libop/fleet/names.h"
#include "libop/fleet/tables.h"
#include "libop/fleet/upkeep.h"
#include "libop/query/event_coverage.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// No later sum of two times can overflow.
Nanoseconds take_time(AnswerRow& row) {
  return static_cast<Nanoseconds>(std::min(row.number(), std::uint64_t{1} << 61));
}

// What a piece and an hour of them have in common.
Piece take_piece(AnswerRow& row) {
  Piece piece{.recording = row.number(), .origin = row.number()};
  piece.outline = {.range = {take_time(row), take_time(row)},
                   .busy_time = take_time(row),
                   .idle_time = take_time(row)};
  piece.samples = row.number();
  piece.timed = row.number() != 0;
  piece.coarse = row.number() > 1;
  for (const std::string_view notice : split(row.text(), '\n')) {
    if (!notice.empty()) add_notice(piece.outline.notices, std::string(notice));
  }
  return piece;
}

}  // namespace

std::uint64_t Piece::event_set() const { return hash_of_content(join(outline.events, "\n")); }

bool Piece::shares_samples_with(const Piece& other) const {
  const Nanoseconds common = outline.range.within(other.outline.range).length();
  if (recording != other.recording || common == 0) return false;
  if (commits.known() && other.commits.known()) return commits.overlaps(other.commits);
  // Format 1 has no commit numbers, and its neighbours may overlap by a moment.
  return 2 * common > std::min(outline.range.length(), other.outline.range.length());
}

std::vector<Piece> read_pieces(ClickHouse& server, const Where& where) {
  std::vector<Piece> pieces;
  server.select(
      fmt::format("SELECT recording, origin, {0}, {0} + duration, busy, idle, samples, clock, "
                  "ticks, notices, attempt, generation, first_commit, last_commit, facts FROM {1} "
                  "WHERE kind = 0 AND {2} ORDER BY recording, hour, slot, tick, nanos, attempt",
                  kRowTime, server.table("samples"), where.sql()),
      where, [&](AnswerRow& row) {
        Piece& piece = pieces.emplace_back(take_piece(row));
        piece.attempt = row.number();
        piece.generation = row.number();
        piece.commits = {row.number(), row.number()};
        piece.outline.range.end =
            std::min(piece.outline.range.end, piece.outline.range.begin + kMinute);
        unpack_facts(bytes_of(row.text()), piece.outline);
      });
  return pieces;
}

// Nearly always, each piece of a recording's hour starts where another ends, and so none is missing
// or repeated. Then the hashes of the times between them cancel out, and the server's sums will do.
Survey::Survey(ClickHouse& server, const Where& where, TimeRange time) {
  const std::string& begin = kRowTime;
  const std::string end = fmt::format("({} + duration)", begin);
  const std::string from = fmt::format("greatest({}, toUInt64({}))", begin, time.begin);
  const std::string to = fmt::format("least({}, toUInt64({}))", end, time.end);
  const auto chosen_part = [&](const char* column) {
    return fmt::format("sum(toUInt64({} * (({} - {}) / duration)))", column, to, from);
  };
  const std::string is_plain = fmt::format(
      "sum(intHash64({1}) - intHash64({0})) = intHash64(max({1})) - intHash64(min({0})) AND "
      "min(origin) = max(origin) AND min(clock) = max(clock) AND max(lossy) = 0 AND "
      "min(event_set) = max(event_set) AND "
      "max(ticks > 1 AND {3} - {2} != duration) = 0",
      begin, end, from, to);
  Where chosen = where.with(fmt::format("{} < {} AND {} > {}", begin, time.end, end, time.begin));
  std::vector<std::uint64_t> other_hours;
  server.select(
      fmt::format("SELECT recording, min(origin), min({}), max({}), {}, {}, {}, min(clock), "
                  "max(ticks), arrayStringConcat(groupUniqArray(notices), '\\n'), hour, "
                  "any(facts), toUInt8({}) FROM {} WHERE kind = 0 AND {} GROUP BY recording, hour",
                  from, to, chosen_part("busy"), chosen_part("idle"), chosen_part("samples"),
                  is_plain, server.table("samples"), chosen.sql()),
      chosen, [&](AnswerRow& row) {
        Piece whole = take_piece(row);
        const std::uint64_t hour = row.number();
        Slice any;
        unpack_facts(bytes_of(row.text()), any);
        whole.outline.events = std::move(any.events);
        if (row.number() != 0) return pieces_.push_back(std::move(whole));
        other_hours.insert(other_hours.end(), {whole.recording, hour});
      });
  if (other_hours.empty()) return;

  chosen.add(chosen.among({"recording", "toUInt64(hour)"}, other_hours));
  const auto minute_of = [](const Piece& piece) {
    return std::pair(piece.recording, piece.outline.range.begin / kMinute);
  };
  std::vector<Piece> rivals;
  for (Piece& piece : read_pieces(server, chosen)) {
    if (!rivals.empty() && minute_of(piece) != minute_of(rivals.front()))
      choose_among(std::exchange(rivals, {}));
    rivals.push_back(std::move(piece));
  }
  choose_among(std::move(rivals));
}

// What has been rolled up cannot be taken out of its sums, so that stands first.
void Survey::choose_among(std::vector<Piece> rivals) {
  std::ranges::stable_sort(rivals, {}, [](const Piece& piece) {
    return std::tuple(!Upkeep::is_roll_up(piece.generation), -piece.outline.range.length(),
                      piece.coarse);
  });
  const std::size_t first = pieces_.size();
  for (auto piece = rivals.begin(); piece != rivals.end();) {
    const TimeRange range = piece->outline.range;
    const auto next = std::find_if(piece, rivals.end(), [&](const Piece& other) {
      return other.attempt != piece->attempt || other.outline.range != range ||
             other.commits != piece->commits;
    });
    const auto repeated = [&](const Piece& other) { return other.shares_samples_with(*piece); };
    const bool counts = std::ranges::none_of(std::span(pieces_).subspan(first), repeated);
    const std::size_t copies = counts ? next - piece : 0;
    for (WallTime time = range.begin; copies != 1 && time < range.end;
         time = round_down(time, kTick) + kTick) {
      std::vector<std::uint64_t>& rows = repeats_[copies];
      rows.insert(rows.end(), {piece->recording, piece->attempt, static_cast<std::uint64_t>(time)});
    }
    if (counts) pieces_.push_back(std::move(*piece));
    piece = next;
  }
}

void Survey::keep_only_with(std::span<const std::string_view> events) {
  std::erase_if(pieces_, [&](const Piece& piece) {
    if (asks_for_all(piece.outline.events, events)) return false;
    event_sets_left_out_.insert(piece.event_set());
    origins_left_out_.insert(piece.origin);
    return true;
  });
}

Where Survey::of_pieces(Where where) const {
  for (const std::uint64_t id : event_sets_left_out_) where.add(fmt::format("event_set != {}", id));
  for (const auto& [copies, rows] : repeats_) {
    std::string term = where.among({"recording", "toUInt64(attempt)", kRowTime}, rows);
    if (copies == 0) {
      where.add("NOT " + term);
    } else {
      where.add_copies(std::move(term), copies);
    }
  }
  return where;
}

}  // namespace oprof
