#include "daemon/images/jit_processes.h"

#include <algorithm>
#include <iterator>

#include "libop/base/files.h"

namespace oprof {

JitProcess& JitProcesses::at(std::uint32_t pid, Nanoseconds time) {
  const bool offline = workshop_.settings().offline;
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<JitProcess>>& lives = processes_[pid];
  auto life = std::ranges::find_if(lives, [&](const auto& each) {
    // A replay's times can lie in the future, after any end that we have seen.
    return offline || each->ended() == 0 || time < each->ended() || time > monotonic_now();
  });
  if (life == lives.end()) {
    const Exec& exec = recent_execs_[pid % recent_execs_.size()];
    const Nanoseconds began = exec.pid == pid && exec.time <= time ? exec.time : 0;
    life = lives.insert(life, std::make_shared<JitProcess>(workshop_, pid, began, time));
  }
  (*life)->asked_for();
  return **life;
}

bool JitProcesses::is_dump(std::string_view path) {
  return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}

void JitProcesses::notice_dump(const MapRecord& record) {
  const auto process = at(record.pid, record.time).shared_from_this();
  const FileSighting file = FileSighting::of(record);
  const auto find = [this, process, file] {
    process->add_dump(workshop_.settings().offline ? FileFinder::find_offline(file)
                                                   : finder_.find(file));
  };
  workshop_.finder.post({file.device, find, [] {}});
}

void JitProcesses::notice_exec(std::uint32_t pid, Nanoseconds time) {
  if (workshop_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  recent_execs_[pid % recent_execs_.size()] = {pid, time};
  const auto lives = processes_.find(pid);
  // Rings are read in turn, so the new program's memory may have been noticed before its exec.
  if (lives != processes_.end() && lives->second.back()->first_record() < time) {
    lives->second.back()->end(time);
  }
}

void JitProcesses::process_ended(std::uint32_t pid) {
  if (workshop_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const auto lives = processes_.find(pid);
  if (lives != processes_.end()) lives->second.back()->may_have_ended();
}

void JitProcesses::dispatch() {
  if (workshop_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  for (const auto& [pid, lives] : processes_) {
    JitProcess& process = *lives.back();
    if (now - process.last_read() > process.reading_interval(now)) process.refresh();
  }
}

void JitProcesses::refresh_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [pid, lives] : processes_) {
    if (lives.back()->last_sampled() != 0) lives.back()->refresh();
  }
}

void JitProcesses::forget_unused() {
  constexpr Nanoseconds kLinger = 25 * kSecond;  // The longest that a sample waits, and a little.
  if (workshop_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  for (auto lives = processes_.begin(); lives != processes_.end();) {
    std::erase_if(lives->second, [&](const auto& life) {
      return life->finished() && now - life->last_asked_for() > kLinger;
    });
    lives = lives->second.empty() ? processes_.erase(lives) : std::next(lives);
  }
}

}  // namespace oprof
