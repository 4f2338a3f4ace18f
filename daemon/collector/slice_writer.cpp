#include "daemon/collector/slice_writer.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace oprof {
namespace {

constexpr std::size_t kMostUnstoredProcesses = 20'000;
// A segment that cannot be written never fills, but its catalog must still be bounded.
constexpr std::size_t kMostUnstoredRows = 600'000;

template <typename Row>
std::vector<Row> rows_since(const std::vector<Row>& rows, std::size_t& sent) {
  return {rows.begin() + static_cast<std::ptrdiff_t>(std::exchange(sent, rows.size())), rows.end()};
}

// Makes `fresh` the last of `total` rows.
template <typename Row>
void append_rows(std::vector<Row>& rows, std::vector<Row>& fresh, std::size_t total) {
  rows.resize(total - fresh.size());
  std::move(fresh.begin(), fresh.end(), std::back_inserter(rows));
}

}  // namespace

SliceWriter::SliceWriter(std::string profile_directory, Recording recording,
                         std::function<void(const std::string&)> log,
                         std::function<void()> after_seal)
    : writer_(std::move(profile_directory), std::move(recording)),
      log_(std::move(log)),
      after_seal_(std::move(after_seal)),
      thread_(&SliceWriter::serve, this) {}

SliceWriter::~SliceWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void SliceWriter::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    {
      std::packaged_task<void()> request = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      request();
    }
    lock.lock();
    --status_.backlog;
  }
}

std::future<void> SliceWriter::run(std::function<void(SessionWriter&)> action) {
  // The action is let go as soon as it has run: a future may live much longer.
  std::packaged_task<void()> request(
      [this, held = std::move(action)]() mutable { std::exchange(held, {})(writer_); });
  std::future<void> done = request.get_future();
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(request));
  ++status_.backlog;
  wake_.notify_one();
  return done;
}

std::future<void> SliceWriter::commit(const Catalog& catalog, Slice slice) {
  // Images and locations go whole, since they can be given names late.
  Catalog fresh{.events = catalog.events,
                .images = catalog.images,
                .symbols = rows_since(catalog.symbols, sent_.symbols),
                .locations = catalog.locations,
                .stacks = rows_since(catalog.stacks, sent_.stacks),
                .strings = rows_since(catalog.strings, sent_.strings),
                .labels = catalog.labels};
  return run([this, fresh = std::move(fresh), total = sent_,
              slice = std::move(slice)](SessionWriter&) mutable {
    copy_.events = std::move(fresh.events);
    copy_.images = std::move(fresh.images);
    copy_.locations = std::move(fresh.locations);
    copy_.labels = std::move(fresh.labels);
    append_rows(copy_.symbols, fresh.symbols, total.symbols);
    append_rows(copy_.stacks, fresh.stacks, total.stacks);
    append_rows(copy_.strings, fresh.strings, total.strings);
    store(slice);
  });
}

void SliceWriter::store(Slice& slice) {
  for (const Loss& loss : std::exchange(unstored_losses_, {})) add_loss(slice.losses, loss);
  slice.processes.insert(slice.processes.begin(), std::move_iterator(unstored_processes_.begin()),
                         std::move_iterator(unstored_processes_.end()));
  unstored_processes_ = {};
  try {
    writer_.commit(copy_, slice, /*durable=*/!slice.counts.empty());
  } catch (const std::exception& failure) {
    carry_over(slice, failure.what());
    throw;
  }
  if (!status().error.empty()) log_("samples are being stored again");
  const bool full = writer_.segment_is_full();
  const std::lock_guard lock(mutex_);
  status_.error.clear();
  status_.last_commit = wall_now();
  status_.segment_is_full = full;
}

void SliceWriter::carry_over(Slice& slice, const std::string& error) {
  std::uint64_t samples = 0;
  for (const Count& count : slice.counts) samples += count.samples;
  unstored_losses_ = std::move(slice.losses);
  add_loss(unstored_losses_, {LossCause::kDiskFull, samples});
  unstored_processes_ = std::move(slice.processes);
  if (unstored_processes_.size() > kMostUnstoredProcesses) {
    unstored_processes_.erase(unstored_processes_.begin(),
                              unstored_processes_.end() - kMostUnstoredProcesses);
  }
  if (status().error.empty()) log_(error + "; samples are lost until there is room");
  const std::lock_guard lock(mutex_);
  status_.error = error;
  status_.lost_samples += samples;
  status_.segment_is_full = copy_.stacks.size() + copy_.locations.size() > kMostUnstoredRows;
}

std::future<void> SliceWriter::seal() {
  sent_ = {};
  return run([this](SessionWriter& writer) {
    copy_ = {};
    {
      const std::lock_guard lock(mutex_);
      status_.segment_is_full = false;
    }
    writer.seal();
    if (after_seal_) after_seal_();
  });
}

SliceWriter::Status SliceWriter::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace oprof
