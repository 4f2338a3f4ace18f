#include "daemon/collector/slice_writer.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace oprof {
namespace {

constexpr std::size_t kFewestCountsToSync = 16;
constexpr std::size_t kMostUnstoredProcesses = 20'000;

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

std::future<void> SliceWriter::commit(CatalogGrowth growth, Slice slice, bool must_sync) {
  // A machine that does next to nothing should not have its disk woken every few seconds.
  const bool durable = must_sync || slice.counts.size() >= kFewestCountsToSync;
  return run([this, growth = std::move(growth), slice = std::move(slice),
              durable](SessionWriter&) mutable { store(std::move(growth), slice, durable); });
}

void SliceWriter::store(CatalogGrowth growth, Slice& slice, bool durable) {
  for (const Loss& loss : std::exchange(unstored_losses_, {})) add_loss(slice.losses, loss);
  slice.processes.insert(slice.processes.begin(), std::move_iterator(unstored_processes_.begin()),
                         std::move_iterator(unstored_processes_.end()));
  unstored_processes_ = {};
  try {
    writer_.commit(std::move(growth), slice, durable);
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
  status_.segment_is_full = writer_.segment_is_full();
}

std::future<void> SliceWriter::seal() {
  return run([this](SessionWriter& writer) {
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
