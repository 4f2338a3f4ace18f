#include "daemon/pipeline/brief_lives.h"

#include <utility>

namespace oprof {

void BriefLives::find_in(const std::vector<RecordRef>& records, Nanoseconds horizon) {
  forget_all();
  horizon_ = horizon;
  // A task that has been reaped is sampled without its id.
  std::array<std::uint32_t, 16> last_exits{};
  std::size_t exits = 0;
  for (const RecordRef& record : records) {
    if (record.bytes.empty()) return forget_all();  // Some of the story may be missing.
    const std::uint32_t type = header_of(record.bytes).type;
    if (type == PERF_RECORD_SAMPLE && any_) {
      const std::uint32_t pid = sampled_pid(record.bytes, record.stream->attr);
      life_of(pid).sampled = true;
      if (pid != kNoTask) continue;
      for (const std::uint32_t ended : last_exits) life_of(ended).sampled = true;
    } else if (type == PERF_RECORD_FORK) {
      const LifeRecord fork = decode_life(record.bytes).value_or(LifeRecord{});
      life_of(fork.parent_pid) = {};
      life_of(fork.pid) = fork.pid == fork.tid ? Life{fork.pid, false, record.time} : Life{};
      any_ = true;
    } else if (type == PERF_RECORD_EXIT) {
      const std::uint32_t tid = decode_life(record.bytes).value_or(LifeRecord{}).tid;
      if (life_of(tid).pid == tid) life_of(tid).end = record.time;
      last_exits[exits++ % last_exits.size()] = tid;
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

BriefLives::Wanted BriefLives::mappings_wanted(std::uint32_t pid, Nanoseconds time) const {
  constexpr Nanoseconds kLongestExit = 20 * kMillisecond;
  const Life& life = lives_[pid % kLives];
  if (!is_over(pid, time) || time >= life.end || life.sampled) return Wanted::kAll;
  return horizon_ - life.end < kLongestExit ? Wanted::kProgram : Wanted::kNone;
}

}  // namespace oprof
