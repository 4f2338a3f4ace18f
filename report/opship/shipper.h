#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "libop/fleet/upkeep.h"
#include "libop/store/segment_reader.h"
#include "report/opship/batch.h"

namespace oprof {

struct ShipOptions {
  std::vector<std::string> profiles;  // Their directories.
  TimeRange time = TimeRange::always();
  std::string host;  // If empty, the name that was recorded.
  Labels labels;
  bool command_lines = false;
  bool follow = false;
  Nanoseconds interval = 10 * kSecond;
};

// Sends what the server lacks. It keeps nothing on disk: the server's pieces say what is there.
class Shipper {
 public:
  Shipper(ClickHouse& server, ShipOptions options)
      : server_(server), options_(std::move(options)) {}

  // One pass over the segments. False if it must be repeated, as something changed under it.
  // After it has thrown, it may be called again.
  bool ship();

  [[nodiscard]] bool has_sent() const { return has_sent_; }
  // The latest time that the server is known to have. It grows while failing passes get on.
  [[nodiscard]] WallTime reached() const { return reached_; }
  // Whether it has warned of samples that it cannot send.
  [[nodiscard]] bool left_some_out() const { return left_some_out_; }

 private:
  // What the server had of a segment's time when it was asked, and how far we have come since.
  struct Ledger {
    Upkeep upkeep;
    std::vector<Piece> stored;
    std::uint64_t slices_done = 0;
  };

  void ship_segment(const SegmentFile& file, const std::function<void(double)>& show_progress);
  Ledger read_ledger(std::uint64_t recording, TimeRange time);
  bool is_wanted(const Piece& piece, const Ledger& ledger);
  [[nodiscard]] Origin origin_of(const SegmentReader& reader) const;
  void leave_out(const std::string& warning);

  ClickHouse& server_;
  ShipOptions options_;
  std::unique_ptr<BatchSender> sender_;
  std::map<std::string, Ledger> live_;   // By path.
  std::set<std::string> finished_;       // The paths of sealed segments that the server has whole.
  std::optional<Upkeep> written_under_;  // What this pass knew when it first sent something.
  std::set<std::string> warnings_;
  bool has_sent_ = false;
  WallTime reached_ = 0;
  bool left_some_out_ = false;
};

}  // namespace oprof
