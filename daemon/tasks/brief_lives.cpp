#include "daemon/tasks/brief_lives.h"

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

constexpr Nanoseconds kLongestExit = 20 * kMillisecond;

// For the last of `records`, a sample without ids: the thread that last ended on its CPU.
std::uint32_t reaped_thread(std::span<const RecordRef> records) {
  const RecordRef& sample = records.back();
  const std::uint32_t cpu =
      decode_sample(sample.bytes, sample.stream->attr).value_or(SampleRecord{}).cpu;
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    if (sample.time - record->time >= kLongestAfterlife) break;
    if (header_of(record->bytes).type == PERF_RECORD_EXIT &&
        cpu_of(record->bytes, record->stream->attr) == cpu) {
      return decode_life(record->bytes).value_or(LifeRecord{}).tid;
    }
  }
  return kNoTask;
}

}  // namespace

// Of two daemons side by side at 99 Hz, the one without this took 2% to 13% more CPU time while gcc
// compiled small files, and 10% more while a script ran 1,500 brief programs.
void BriefLives::find_in(const RecordBatch& batch) {
  forget_all();
  for (const RecordRef& record : batch.records) {
    if (record.bytes.empty()) return forget_all();  // Some of the story may be missing.
    const std::uint32_t type = header_of(record.bytes).type;
    if (type == PERF_RECORD_SAMPLE && any_) {
      std::uint32_t pid = sampled_pid(record.bytes, record.stream->attr);
      if (pid == kNoTask) pid = reaped_thread({batch.records.data(), &record + 1});
      life_of(pid).last_sample = record.time;
    } else if (type == PERF_RECORD_FORK) {
      const LifeRecord fork = decode_life(record.bytes).value_or(LifeRecord{});
      life_of(fork.parent_pid) = {};
      life_of(fork.pid) =
          fork.pid == fork.tid ? Life{.pid = fork.pid, .begin = record.time} : Life{};
      any_ = true;
    } else if (type == PERF_RECORD_COMM) {
      const CommRecord comm = decode_comm(record.bytes).value_or(CommRecord{});
      if (comm.exec && life_of(comm.pid).pid == comm.pid) life_of(comm.pid).execs = true;
    } else if (type == PERF_RECORD_EXIT) {
      const std::uint32_t tid = decode_life(record.bytes).value_or(LifeRecord{}).tid;
      if (life_of(tid).pid == tid) life_of(tid).end = record.time;
    }
  }
  if (any_ && batch.has_all_samples) mark_finished(batch);
}

// A process still runs for a while after its exit record.
void BriefLives::mark_finished(const RecordBatch& batch) {
  if (batch.accounts.may_be_corrected) {
    for (const ThreadAccount& account : batch.accounts.all) {
      Life* life = find(account.tid, batch.horizon);
      if (life != nullptr && account.kind == ThreadAccount::Kind::kFinal) life->finished = true;
    }
    return;
  }
  for (Life& life : lives_) {
    life.finished = batch.horizon - std::max(life.end, life.last_sample) >= kLongestExit;
  }
}

void BriefLives::forget_all() {
  if (std::exchange(any_, false)) lives_.fill({});
}

}  // namespace oprof
