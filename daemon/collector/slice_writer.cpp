#include "daemon/collector/slice_writer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr std::size_t kMostUnstoredProcesses = 20'000;

template <typename Item>
void prepend(std::vector<Item>& items, std::vector<Item> earlier) {
  items.insert(items.begin(), std::move_iterator(earlier.begin()),
               std::move_iterator(earlier.end()));
}

}  // namespace

SliceWriter::SliceWriter(std::string profile_directory, Recording recording,
                         std::function<void(const std::string&)> log,
                         std::function<void()> after_seal)
    : writer_(std::move(profile_directory), std::move(recording)),
      log_(std::move(log)),
      after_seal_(std::move(after_seal)) {
  thread_.start();
}

std::future<void> SliceWriter::run(std::function<void(SessionWriter&)> action) {
  return thread_.post([this, action = std::move(action)] { action(writer_); });
}

std::future<void> SliceWriter::commit(Commit commit, bool durable) {
  return run([this, commit = std::move(commit), durable](SessionWriter&) mutable {
    if (flight_) flight_->keep(commit, writer_.commits() + unstored_.size() + 1);
    store(commit, durable);
  });
}

void SliceWriter::set_trace(const TraceSettings& settings) {
  run([this, settings](SessionWriter&) {
    if (settings.window == 0) return flight_.reset();
    if (!flight_) flight_.emplace();
    flight_->configure(settings);
  });
}

std::future<void> SliceWriter::snapshot(std::string directory, WallTime until) {
  return run([this, directory = std::move(directory), until](SessionWriter& writer) {
    if (!flight_) {
      throw Error("there is no trace to save: the flight recorder is off",
                  "turn it on with `opcontrol --trace=10s`");
    }
    flight_->save(directory, writer.recording(), until);
  });
}

void SliceWriter::store(Commit& commit, bool durable) {
  CatalogGrowth& growth = commit.growth;
  std::vector<Slice>& slices = commit.slices;
  TracePart* trace = commit.trace ? &*commit.trace : nullptr;
  if (trace != nullptr) prepend(trace->gaps, std::exchange(unstored_gaps_, {}));
  prepend(slices, std::exchange(unstored_, {}));
  prepend(slices.front().processes, std::exchange(unstored_processes_, {}));
  for (auto slice = slices.begin(); slice != slices.end(); ++slice) {
    const bool last = slice + 1 == slices.end();
    // Every commit states these two tables whole. The other rows go with the first.
    CatalogGrowth next;
    if (!last) next = {.events = growth.events, .images = growth.images};
    try {
      writer_.commit(std::exchange(growth, std::move(next)), *slice, durable && last,
                     last ? trace : nullptr);
    } catch (const std::exception& failure) {
      carry_over({slice, slices.end()}, failure.what());
      if (trace != nullptr) carry_over(*trace);
      throw;
    }
  }
  if (log_ && !status().error.empty()) log_("samples are being stored again");
  const bool full = writer_.segment_is_full();
  const std::lock_guard lock(mutex_);
  status_.error.clear();
  status_.last_commit = wall_now();
  status_.segment_is_full = full;
}

void SliceWriter::carry_over(const TracePart& trace) {
  unstored_gaps_ = trace.gaps;
  unstored_gaps_.push_back({trace.range, {LossCause::kDiskFull, trace.events()}});
}

void SliceWriter::carry_over(std::span<Slice> slices, const std::string& error) {
  std::uint64_t samples = 0;
  for (Slice& slice : slices) {
    if (unstored_.empty() || unstored_.back().range.end != slice.range.begin) {
      unstored_.emplace_back();
    }
    Slice& outline = unstored_.back();
    outline.range = outline.range.spanning(slice.range);
    outline.busy_time += slice.busy_time;
    outline.idle_time += slice.idle_time;
    for (const Loss& loss : slice.losses) add_loss(outline.losses, loss);
    for (const Count& count : slice.counts) {
      add_loss(outline.losses, {LossCause::kDiskFull, count.samples});
      samples += count.samples;
    }
    std::ranges::move(slice.tunables, std::back_inserter(outline.tunables));
    if (outline.memory.size() < kMostUnstoredProcesses) {
      std::ranges::move(slice.memory, std::back_inserter(outline.memory));
    }
    std::ranges::move(slice.processes, std::back_inserter(unstored_processes_));
  }
  if (unstored_processes_.size() > kMostUnstoredProcesses) {
    unstored_processes_.erase(unstored_processes_.begin(),
                              unstored_processes_.end() - kMostUnstoredProcesses);
  }
  if (log_ && status().error.empty()) log_(error + "; samples are lost until there is room");
  const std::lock_guard lock(mutex_);
  status_.error = error;
  status_.lost_samples += samples;
  status_.segment_is_full = writer_.segment_is_full();
}

std::future<void> SliceWriter::seal() {
  return run([this](SessionWriter& writer) {
    {
      const std::lock_guard lock(mutex_);
      status_.segment_is_full = false;
    }
    if (flight_) flight_->end_segment();
    writer.seal();
    if (after_seal_) after_seal_();
  });
}

SliceWriter::Status SliceWriter::status() const {
  const std::lock_guard lock(mutex_);
  Status status = status_;
  status.backlog = thread_.backlog();
  return status;
}

}  // namespace oprof
