#include "daemon/tasks/resident_memory.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

constexpr double kMostCreditSeconds = 10;
constexpr Nanoseconds kClockEvery = 25 * kMillisecond;  // Of one process, on average.
constexpr Nanoseconds kKillPatience = 10 * kSecond;

// A smaller change is not worth its space.
bool differs_much(std::uint64_t a, std::uint64_t b) {
  return std::max(a, b) - std::min(a, b) >= std::max<std::uint64_t>(64 << 10, a / 500);
}

std::uint64_t swap_in_use() {
  struct sysinfo machine = {};
  sysinfo(&machine);
  return std::uint64_t{machine.totalswap - machine.freeswap} * machine.mem_unit;
}

// Visits up to `most` entries after the key `turn`, and goes on at the first after the last.
template <typename Map, typename Visit>
void take_turns(Map& entries, std::uint32_t& turn, std::size_t most, Visit visit) {
  auto at = entries.upper_bound(turn);
  for (std::size_t left = std::min(most, entries.size()); left != 0; --left, ++at) {
    if (at == entries.end()) at = entries.begin();
    turn = at->first;
    visit(at->second);
  }
}

}  // namespace

std::vector<ProcessMemory> ResidentMemory::look(const std::vector<ProcessNews>& news,
                                                const std::vector<OomKill>& kills,
                                                Nanoseconds elapsed) {
  kills_.insert(kills_.end(), kills.begin(), kills.end());
  for (const ProcessNews& one : news) hear(one);
  match_kills();
  std::erase_if(kills_, [](const OomKill& kill) { return wall_now() - kill.time > kKillPatience; });
  look_for_the_unsampled(elapsed);

  const double seconds = static_cast<double>(elapsed) / kSecond;
  credit_ = std::min(credit_ + reads_a_second_ * seconds, reads_a_second_ * kMostCreditSeconds);
  for (; !due_.empty() && credit_ > 0; due_.pop_front()) {
    const auto process = followed_.find(due_.front());
    if (process != followed_.end() && std::exchange(process->second.is_due, false)) {
      read(process->second);
    }
  }
  return std::exchange(changes_, {});
}

void ResidentMemory::hear(const ProcessNews& news) {
  const auto [known, is_new] = followed_.try_emplace(news.pid);
  Followed& process = known->second;
  ProcessMemory& memory = process.memory;
  if (!is_new && news.start < memory.start) return;  // Late word of its pid's last owner.
  if (is_new || news.start != memory.start) process = {{.pid = news.pid, .start = news.start}};
  if (std::exchange(process.program_since, news.program_since) != news.program_since) {
    process.is_named = false;
    process.high_water = 0;
  }
  memory.name = news.name;
  if (news.cgroup) memory.cgroup = *news.cgroup;
  if (news.end == 0) return make_due(process);

  match_kills();
  if (!memory.readings.empty() || memory.oom_killed != 0) {
    memory.end = news.end;
    changes_.push_back(std::move(memory));
  }
  followed_.erase(known);
}

void ResidentMemory::match_kills() {
  std::erase_if(kills_, [&](const OomKill& kill) {
    const auto victim = followed_.find(kill.pid);
    if (victim == followed_.end() || victim->second.memory.start > kill.time) return false;
    ProcessMemory& memory = victim->second.memory;
    if (memory.oom_killed == 0) memory.oom_killed = kill.time;
    changes_.push_back(memory);
    return true;
  });
}

void ResidentMemory::make_due(Followed& process) {
  if (!std::exchange(process.is_due, true)) due_.push_back(process.memory.pid);
}

// Some run too little to be sampled, and others lose their pages while they sleep.
void ResidentMemory::look_for_the_unsampled(Nanoseconds elapsed) {
  const WallTime now = wall_now();
  take_turns(followed_, clock_turn_, elapsed / kClockEvery, [&](Followed& process) {
    if (process.is_due) return;
    if (process_cpu_time(process.memory.pid) != process.cpu_time) return make_due(process);
    process.unchanged_at = now;
  });
  const std::uint64_t swap = swap_in_use();
  const bool swapped = differs_much(swap_used_, swap);
  if (swapped) swap_used_ = swap;
  take_turns(followed_, read_turn_, swapped ? followed_.size() : 1,
             [&](Followed& process) { make_due(process); });
}

void ResidentMemory::read(Followed& process) {
  ProcessMemory& memory = process.memory;
  const bool is_old = process.program_since == 0 && process.cpu_time < 0;
  if (!is_old) credit_ -= process.is_named ? 1 : 2;  // The first round of all is not held back.
  process.cpu_time = std::max<Nanoseconds>(process_cpu_time(memory.pid), 0);
  const std::optional<MemoryStatus> status = procfs_.memory(memory.pid);
  if (!status) return;
  const bool is_renamed = !std::exchange(process.is_named, true);
  if (is_renamed) {
    memory.program = procfs_.program(memory.pid, status->tid);
    if (memory.cgroup.empty()) memory.cgroup = procfs_.cgroup(memory.pid, status->tid);
  }
  MemoryReading reading{round_down(wall_now(), kMicrosecond), status->resident, status->swapped,
                        status->resident};
  // The kernel's mark tells of a peak between two readings, if that was the highest so far.
  const bool has_peaked = status->high_water > process.high_water &&
                          differs_much(process.high_water, status->high_water);
  if (has_peaked) process.high_water = status->high_water;
  if (has_peaked && !is_old) reading.peak = std::max(reading.peak, status->high_water);
  if (is_renamed || has_peaked || differs_much(memory.readings.back().resident, reading.resident) ||
      differs_much(memory.readings.back().swapped, reading.swapped)) {
    add_reading(process, reading);
  }
  process.unchanged_at = reading.time;
}

// With the reading before it, so that a report knows between which times it changed.
void ResidentMemory::add_reading(Followed& process, MemoryReading reading) {
  ProcessMemory& memory = process.memory;
  std::vector<MemoryReading> fresh;
  if (memory.readings.empty()) {
    if (process.program_since != 0) fresh.push_back({.time = memory.start});
  } else if (const MemoryReading& last = memory.readings.back(); process.unchanged_at > last.time) {
    fresh.push_back({process.unchanged_at, last.resident, last.swapped, last.resident});
  }
  fresh.push_back(reading);
  memory.readings = {reading};
  changes_.emplace_back(memory).readings = std::move(fresh);
}

std::vector<ProcessMemory> ResidentMemory::latest() const {
  std::vector<ProcessMemory> all;
  for (const auto& [pid, process] : followed_) {
    if (!process.memory.readings.empty()) all.push_back(process.memory);
  }
  return all;
}

}  // namespace oprof
