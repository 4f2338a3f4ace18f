#include "report/opship/shipper.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// A runtime may name its code after it has been sampled, and what has been sent is not renamed.
constexpr Nanoseconds kPatienceForNames = 30 * kSecond;

bool awaits_names(const Catalog& catalog) {
  return std::ranges::any_of(catalog.locations, [&](const Location& location) {
    const ImageKind kind = catalog.images[location.image].kind;
    return location.symbol == kNoSymbol &&
           (kind == ImageKind::kJit || kind == ImageKind::kAnonymous);
  });
}

// Whether these, which are in order of time, have all of the piece's samples.
bool hold_all_of(const std::vector<const Piece*>& stored, const Piece& piece) {
  const TimeRange range = piece.outline.range;
  WallTime time = range.begin;
  std::uint64_t commit = piece.commits.first;
  for (const Piece* it : stored) {
    if (it->outline.range.begin < time + kTick) time = std::max(time, it->outline.range.end);
    if (it->commits.first <= commit) commit = std::max(commit, it->commits.last + 1);
  }
  return !stored.empty() && stored.front()->outline.range.begin <= range.begin &&
         time >= range.end && commit > piece.commits.last;
}

}  // namespace

bool Shipper::ship() {
  if (!sender_) sender_ = std::make_unique<BatchSender>(server_);
  bool steady = true;
  std::set<std::string> listed;
  try {
    for (const std::string& profile : options_.profiles) {
      const std::vector<SegmentFile> files = list_segments(profile);
      Progress progress("Shipping");
      for (const SegmentFile& file : files) {
        const auto show = [&](double share_of_file) {
          const auto done = static_cast<double>(&file - files.data()) + share_of_file;
          progress.update(static_cast<std::uint64_t>(1000 * done), 1000 * files.size());
        };
        listed.insert(file.path);
        if (finished_.contains(file.path) || !file.range.overlaps(options_.time)) continue;
        try {
          ship_segment(file, show);
        } catch (const UnreadableSegment& error) {
          // Else it has just been sealed or merged.
          steady &= path_exists(file.path);
          if (path_exists(file.path)) leave_out(error.describe());
        }
      }
      steady &= options_.follow || list_segments(profile) == files;
    }
    // A roll-up that began meanwhile may have missed what was sent, and then drops it.
    if (!options_.follow && written_under_) steady &= *written_under_ == Upkeep::read(server_);
    written_under_.reset();
  } catch (const Error&) {
    // It may have arrived or not, so the server is asked again.
    sender_.reset();
    live_.clear();
    throw;
  }
  std::erase_if(finished_, [&](const std::string& path) { return !listed.contains(path); });
  std::erase_if(live_, [&](const auto& entry) { return !listed.contains(entry.first); });
  return steady;
}

// A segment is checked against the server again when it has been sealed, and when it has been made
// coarser. That mends what a server has lost after it answered.
void Shipper::ship_segment(const SegmentFile& file,
                           const std::function<void(double)>& show_progress) {
  const SegmentReader reader(file);
  if (!reader.recording().selection.empty()) {
    finished_.insert(file.path);
    return leave_out(
        fmt::format("{} holds only the samples of {}, which would pass for all; ship "
                    "the session that it came from",
                    file.path, reader.recording().selection));
  }
  const Origin origin = origin_of(reader);
  const bool is_live = file.stage == Stage::kLive;
  const TimeRange extent = reader.header().extent.range;
  if (extent.empty()) return;
  Ledger of_sealed;
  if (!is_live) of_sealed = read_ledger(origin.recording_id(), extent);
  if (is_live && !live_.contains(file.path))
    live_[file.path] = read_ledger(origin.recording_id(), {extent.begin, file.range.end});
  Ledger& ledger = is_live ? live_[file.path] : of_sealed;
  if (ledger.slices_done == reader.header().extent.slices) return;

  std::unique_ptr<Catalog> catalog;
  WallTime newest = TimeRange::always().end;
  WallTime sent_until = 0;
  for (SliceEntry& entry : reader.slices(options_.time)) {
    if (entry.id <= ledger.slices_done) continue;
    show_progress(static_cast<double>(entry.id - 1) /
                  static_cast<double>(reader.header().extent.slices));
    std::vector<Piece> pieces = pieces_of(entry, origin.recording_id());
    std::erase_if(pieces, [&](const Piece& piece) { return !is_wanted(piece, ledger); });
    if (!pieces.empty() && !catalog) {
      catalog = std::make_unique<Catalog>(reader.catalog(true));
      sender_->start(origin, *catalog);
      if (options_.follow && is_live && awaits_names(*catalog))
        newest = wall_now() - kPatienceForNames;
    }
    if (entry.outline.range.end > newest) break;
    ledger.slices_done = entry.id;
    if (pieces.empty()) continue;
    Slice slice = entry.outline;
    try {
      reader.read_counts(entry, *catalog, true, slice);
      slice.processes = reader.processes(entry);
    } catch (const UnreadableSegment& error) {
      leave_out(error.describe());
      continue;
    }
    for (Process& process : slice.processes) {
      if (!options_.command_lines) process.command_line.clear();
    }
    for (Piece& piece : pieces) {
      piece.generation = ledger.upkeep.generation_to_write(piece.outline.range.begin / kDay);
      sender_->add(piece, slice);
    }
    if (!written_under_) written_under_ = ledger.upkeep;
    has_sent_ = true;
    sent_until = std::max(sent_until, entry.outline.range.end);
  }
  sender_->flush();
  reached_ = std::max(reached_, sent_until);
  if (!is_live && sent_until == 0) finished_.insert(file.path);
}

// What a roll-up is about to replace does not count, as it may have come too late for it.
Shipper::Ledger Shipper::read_ledger(std::uint64_t recording, TimeRange time) {
  Ledger ledger{.upkeep = Upkeep::read(server_)};
  ledger.stored = read_pieces(
      server_, ledger.upkeep.rows_of(time).with(fmt::format("recording = {}", recording)));
  std::erase_if(ledger.stored, [&](const Piece& piece) {
    return !Upkeep::is_roll_up(piece.generation) &&
           piece.generation < ledger.upkeep.generation_to_write(piece.outline.range.begin / kDay);
  });
  return ledger;
}

bool Shipper::is_wanted(const Piece& piece, const Ledger& ledger) {
  const TimeRange range = piece.outline.range;
  if (const WallTime first = ledger.upkeep.expired_before(); range.begin < first) {
    const std::string notice = "The fleet keeps nothing from before " + format_time(first) + ".";
    if (warnings_.insert(notice).second) note(notice);
    return false;
  }
  std::vector<const Piece*> stored;
  for (const Piece& other : ledger.stored) {
    if (other.shares_samples_with(piece)) stored.push_back(&other);
  }
  if (hold_all_of(stored, piece)) {
    reached_ = std::max(reached_, range.end);
    return false;
  }
  const auto gives_way = [&](const Piece* other) {
    return range.contains(other->outline.range) && !Upkeep::is_roll_up(other->generation);
  };
  if (std::ranges::all_of(stored, gives_way)) return true;
  leave_out(
      fmt::format("the fleet has a part of the samples from {} to {}, which cannot be told "
                  "from the rest; so the rest is left out, and shows as a gap",
                  format_time(range.begin), format_time(range.end)));
  return false;
}

Origin Shipper::origin_of(const SegmentReader& reader) const {
  Origin origin{reader.recording(), options_.interval};
  Recording& recording = origin.recording;
  if (recording.id.empty()) recording.id = reader.header().id;
  if (!options_.host.empty()) recording.host.name = options_.host;
  recording.host.labels = options_.labels;
  // Reports need to know that there was a command. "pid 7" is none.
  if (!options_.command_lines && !recording.command.starts_with("pid "))
    recording.command =
        std::string(base_name(recording.command.substr(0, recording.command.find(' '))));
  return origin;
}

void Shipper::leave_out(const std::string& warning) {
  left_some_out_ = true;
  if (warnings_.insert(warning).second) warn(warning);
}

}  // namespace oprof
