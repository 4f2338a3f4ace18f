#include "daemon/pipeline/brief_lives.h"

#include <utility>

namespace oprof {

void BriefLives::find_in(const std::vector<RecordRef>& records) {
  forget_all();
  for (const RecordRef& record : records) {
    if (record.bytes.empty()) return forget_all();  // Some of the story may be missing.
    const std::uint32_t type = header_of(record.bytes).type;
    if (type == PERF_RECORD_SAMPLE && any_) {
      life_of(sampled_pid(record.bytes, record.stream->attr)).sampled = true;
    } else if (type == PERF_RECORD_FORK) {
      const LifeRecord fork = decode_life(record.bytes).value_or(LifeRecord{});
      life_of(fork.parent_pid) = {};
      life_of(fork.pid) = fork.pid == fork.tid ? Life{fork.pid, false, record.time} : Life{};
      any_ = true;
    } else if (type == PERF_RECORD_EXIT) {
      const std::uint32_t tid = decode_life(record.bytes).value_or(LifeRecord{}).tid;
      if (life_of(tid).pid == tid) life_of(tid).end = record.time;
    }
  }
}

void BriefLives::forget_all() {
  if (std::exchange(any_, false)) lives_.fill({});
}

bool BriefLives::is_over(std::uint32_t pid, Nanoseconds time) const {
  const Life& life = lives_[pid % kLives];
  return any_ && life.pid == pid && life.begin <= time && life.end != 0;
}

bool BriefLives::is_unsampled(std::uint32_t pid, Nanoseconds time) const {
  const Life& life = lives_[pid % kLives];
  return is_over(pid, time) && time < life.end && !life.sampled;
}

}  // namespace oprof
