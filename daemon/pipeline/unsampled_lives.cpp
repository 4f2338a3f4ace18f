#include "daemon/pipeline/unsampled_lives.h"

namespace oprof {

void UnsampledLives::find_in(const std::vector<RecordRef>& records) {
  lives_.clear();
  for (const RecordRef& record : records) {
    if (record.bytes.empty()) return lives_.clear();  // Some of the story may be missing.
    const std::uint32_t type = header_of(record.bytes).type;
    if (type == PERF_RECORD_SAMPLE && !lives_.empty()) {
      lives_.erase(sampled_pid(record.bytes, record.stream->attr));
    } else if (type == PERF_RECORD_FORK) {
      const LifeRecord fork = decode_life(record.bytes).value_or(LifeRecord{});
      lives_.erase(fork.parent_pid);
      lives_.erase(fork.pid);
      if (fork.pid == fork.tid) lives_[fork.pid].begin = record.time;
    } else if (type == PERF_RECORD_EXIT) {
      const auto life = lives_.find(decode_life(record.bytes).value_or(LifeRecord{}).tid);
      if (life != lives_.end()) life->second.end = record.time;
    }
  }
}

bool UnsampledLives::covers(std::uint32_t pid, Nanoseconds time) const {
  const auto life = lives_.find(pid);
  return life != lives_.end() && life->second.begin <= time && time < life->second.end;
}

}  // namespace oprof
