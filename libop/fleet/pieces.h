// How a fleet counts each sample once. Hosts send pieces: a piece is what one slice holds of one
// minute. A block of pieces arrives whole or not at all, but perhaps twice; and a host that has
// made its history coarser sends a minute of which some pieces are there already. So of two pieces
// with the same samples, one holds all of the other's. Readers leave the lesser one out.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "libop/fleet/clickhouse.h"
#include "libop/store/segment_header.h"

namespace oprof {

struct Piece {
  std::uint64_t recording = 0;
  std::uint64_t attempt = 0;
  std::uint64_t generation = 0;
  std::uint64_t origin = 0;
  CommitRange commits;
  Slice outline;
  std::uint64_t samples = 0;
  bool timed = false;
  bool coarse = false;

  // The same for all pieces that have the same events.
  [[nodiscard]] std::uint64_t event_set() const;
  [[nodiscard]] bool shares_samples_with(const Piece& other) const;
};

// In order of recording and time.
std::vector<Piece> read_pieces(ClickHouse& server, const Where& where);

// What the pieces say of a stretch of time.
class Survey {
 public:
  // `where` chooses whole recordings, and the hours of `time`.
  Survey(ClickHouse& server, const Where& where, TimeRange time);

  // Those that count. Where nothing sets them apart, those of an hour are given as one.
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  // Leaves out the pieces in which one of these events was off.
  void keep_only_with(std::span<const std::string_view> events);
  // The origins of what that left out.
  [[nodiscard]] const std::set<std::uint64_t>& origins_left_out() const {
    return origins_left_out_;
  }
  // `where`, so that only the samples of pieces() count, and none twice.
  [[nodiscard]] Where of_pieces(Where where) const;
  [[nodiscard]] bool has_same_repeats(const Survey& other) const {
    return repeats_ == other.repeats_;
  }

 private:
  void choose_among(std::vector<Piece> rivals);

  std::vector<Piece> pieces_;
  std::set<std::uint64_t> event_sets_left_out_;
  std::set<std::uint64_t> origins_left_out_;
  // Rows, each as a recording, an attempt and a time: at 0, those that do not count; at N, those of
  // a request that something on its way has made N of.
  std::map<std::size_t, std::vector<std::uint64_t>> repeats_;
};

}  // namespace oprof
