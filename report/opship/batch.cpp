#include "report/opship/batch.h"

#include <algorithm>
#include <utility>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/model/steps.h"
#include "libop/query/event_coverage.h"
#include "libop/query/loading.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// These bound our memory. Names that are forgotten are sent again, and the server merges them.
constexpr std::size_t kMostRows = 30'000;
constexpr std::size_t kMostKnownNames = 250'000;

}  // namespace

std::vector<Piece> pieces_of(const SliceEntry& entry, std::uint64_t recording) {
  const Slice& whole = entry.outline;
  std::vector<Piece> pieces;
  for (WallTime begin = whole.range.begin; begin < whole.range.end;) {
    const TimeRange part{begin, std::min(round_down(begin, kMinute) + kMinute, whole.range.end)};
    Piece& piece = pieces.emplace_back(Piece{.recording = recording, .commits = entry.commits});
    piece.outline = outline_of_part(whole, part);
    if (begin == whole.range.begin) piece.outline.losses = whole.losses;
    for (const WallTime start : piece.outline.steps)
      piece.coarse |= step_at(whole, start).length() > kTick;
    begin = part.end;
  }
  return pieces;
}

void BatchSender::start(const Origin& origin, const Catalog& catalog) {
  origin_ = &origin;
  catalog_ = &catalog;
}

// Readers tell the rows of two pieces apart by their attempt and their time. So a time that comes
// again, to be repeated or because the clock was stepped back, starts a new attempt.
std::uint32_t BatchSender::attempt_for(const Piece& piece) {
  Attempt& attempt = attempts_[piece.recording];
  if (piece.outline.range.begin < attempt.end) attempt.number = random_word() | 1;
  attempt.end = piece.outline.range.end;
  return attempt.number;
}

void BatchSender::add(const Piece& piece, const Slice& slice) {
  const Slice& outline = piece.outline;
  const WallTime begin = outline.range.begin;
  if (rows_.rows() >= kMostRows || round_down(begin, kDay) != day_) send();
  day_ = round_down(begin, kDay);
  if (names_.period != period_of(begin) || names_.known.size() > kMostKnownNames) {
    names_.period = period_of(begin);
    names_.known.clear();
    name_writer_.reset();
  }
  if (!name_writer_) name_writer_ = std::make_unique<NameWriter>(*catalog_, names_);

  const Event* clock = clock_of(outline, slice.counts, *catalog_);
  SampleRow row{.recording = piece.recording,
                .attempt = attempt_for(piece),
                .generation = piece.generation,
                .origin = origin_->id(),
                .host_labels = origin_->labels_id(),
                .event_set = piece.event_set()};
  if (WallTime& since = announced_[row.origin]; since < day_ || since > begin) {
    origin_->write(server_, begin);
    since = begin;
  }
  row.samples = add_counts(row, piece, slice, clock);

  const std::string notices = join(outline.notices, "\n");
  const std::string facts =
      pack_facts({.steps = outline.steps, .events = outline.events, .losses = outline.losses});
  const std::string processes = begin == slice.range.begin ? pack_processes(slice.processes) : "";
  row.time = begin;
  row.ticks = piece.coarse ? kMinute / kTick : 1;
  row.clock = clock != nullptr;
  row.duration = outline.range.length();
  row.first_commit = piece.commits.first;
  row.last_commit = piece.commits.last;
  row.busy = outline.busy_time;
  row.idle = outline.idle_time;
  row.lossy = !outline.losses.empty();
  row.notices = notices;
  row.facts = facts;
  row.processes = processes;
  row.add_to(rows_);
}

// Gives the number of samples, as a SliceEntry counts them.
std::uint64_t BatchSender::add_counts(SampleRow row, const Piece& piece, const Slice& slice,
                                      const Event* clock) {
  NameWriter& names = *name_writer_;
  std::vector<Count> added;
  row.kind = SampleRow::kCount;
  for (const Count& count : slice.counts) {
    row.time = std::clamp(count.time, slice.range.begin, slice.range.end - 1);
    if (!piece.outline.range.overlaps({row.time, row.time + 1})) continue;
    const Task& task = slice.tasks[count.task];
    row.ticks = step_at(slice, count.time).length() / kTick;
    row.clock = clock != nullptr && same_but_for_rate(catalog_->events[count.event], *clock);
    row.event = names.event(count.event);
    row.context = names.context(task, count.label);
    row.labels = names.all_labels(count.label);
    row.cgroup = names.cgroup(task.cgroup);
    row.image = names.image(catalog_->locations[count.leaf].image);
    row.callers = names.stack(count.callers);
    row.leaf = names.location(count.leaf);
    row.pid = task.pid;
    row.tid = task.tid;
    row.started = task.process_start;
    row.cpu = count.cpu;
    row.samples = count.samples;
    row.weight = count.weight;
    row.longest = count.longest;
    row.add_to(rows_);
    added.push_back(count);
  }
  return samples_of(catalog_->events, added);
}

// Names go first, so that no row lacks them.
void BatchSender::send() {
  server_.insert("names", std::exchange(names_.rows, {}));
  server_.insert("samples", std::exchange(rows_, {}));
}

void BatchSender::flush() {
  name_writer_.reset();
  send();
}

}  // namespace oprof
