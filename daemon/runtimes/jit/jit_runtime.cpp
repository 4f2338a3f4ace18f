#include "daemon/runtimes/jit/jit_runtime.h"

#include <algorithm>
#include <iterator>

#include "libop/base/files.h"

namespace oprof {

JitProcess* JitRuntime::process_at(std::uint32_t pid, Nanoseconds time) {
  const bool offline = workers_.settings().offline;
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<JitProcess>>& lives = processes_[pid];
  auto life = std::ranges::find_if(lives, [&](const auto& each) {
    // A replay's times can lie in the future, after any end that we have seen.
    return offline || each->ended() == 0 || time < each->ended() || time > monotonic_now();
  });
  if (life == lives.end()) {
    const Moment& exec = recent_execs_[pid % recent_execs_.size()];
    const Nanoseconds began = exec.pid == pid && exec.time <= time ? exec.time : 0;
    const Moment& memory = recent_memories_[pid % recent_memories_.size()];
    const bool is_its_own =
        memory.pid == pid && memory.time <= time && time - memory.time < kLongestImageWait;
    const Nanoseconds first = is_its_own ? memory.time : time;
    life = lives.insert(life, std::make_shared<JitProcess>(workers_, pid, began, first));
  }
  (*life)->asked_for();
  return life->get();
}

bool JitRuntime::is_dump(std::string_view path) {
  return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}

bool JitRuntime::notice(const MapRecord& record) {
  if (is_dump(record.path)) {
    notice_dump(record);
    return true;
  }
  if (workers_.settings().offline) return false;
  // The kernel maps the vdso once in each exec.
  if (record.is_vdso() && record.time != 0) notice_exec(record.pid, record.time);
  // .NET's code that takes over in mid-loop has a frame pointer that skips a caller. Unlike a
  // missing one, that does not show on its way to a return.
  if (record.path.ends_with("/libclrjit.so"))
    process_at(record.pid, record.time)->distrust_frame_pointers();
  // A runtime that maps its code twice does so through a memfd.
  if (record.is_anonymous() || record.path.starts_with("/memfd:")) {
    notice_memory(record.pid, record.time);
  }
  return false;
}

// Each grep -P has a JIT. Of one that has ended, no more can be learnt now than at a sample.
void JitRuntime::notice_memory(std::uint32_t pid, Nanoseconds time) {
  std::unique_lock lock(mutex_);
  if (!processes_.contains(pid) && has_ended(pid)) {
    Moment& first = recent_memories_[pid % recent_memories_.size()];
    if (first.pid != pid || time - first.time > kLongestImageWait) first = {pid, time};
    return;
  }
  lock.unlock();
  process_at(pid, time);
}

void JitRuntime::notice_dump(const MapRecord& record) {
  const auto process = process_at(record.pid, record.time)->shared_from_this();
  const FileSighting file = FileSighting::of(record);
  const auto find = [this, process, file] {
    process->add_dump(workers_.settings().offline ? FileFinder::find_offline(file)
                                                  : finder_.find(file));
  };
  workers_.finder.post({file.device, find, [] {}});
}

void JitRuntime::notice_exec(std::uint32_t pid, Nanoseconds time) {
  const std::lock_guard lock(mutex_);
  recent_execs_[pid % recent_execs_.size()] = {pid, time};
  const auto lives = processes_.find(pid);
  // Rings are read in turn, so the new program's memory may have been noticed before its exec.
  if (lives != processes_.end() && lives->second.back()->first_record() < time) {
    lives->second.back()->end(time);
  }
}

bool JitRuntime::stacks_need_live_process() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      processes_, [](const auto& entry) { return entry.second.back()->stacks_need_it_alive(); });
}

void JitRuntime::process_ended(std::uint32_t pid) {
  if (workers_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const auto lives = processes_.find(pid);
  if (lives != processes_.end()) lives->second.back()->may_have_ended();
}

void JitRuntime::dispatch() {
  if (workers_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  for (const auto& [pid, lives] : processes_) {
    JitProcess& process = *lives.back();
    if (now - process.last_read() > process.reading_interval(now)) process.refresh();
  }
}

void JitRuntime::begin_final() {
  const std::lock_guard lock(mutex_);
  for (const auto& [pid, lives] : processes_) {
    if (lives.back()->last_sampled() != 0) lives.back()->refresh();
  }
}

void JitRuntime::forget_unused() {
  if (workers_.settings().offline) return;
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  for (auto lives = processes_.begin(); lives != processes_.end();) {
    std::erase_if(lives->second, [&](const auto& life) {
      return life->finished() && now - life->last_asked_for() > kLongestImageWait;
    });
    lives = lives->second.empty() ? processes_.erase(lives) : std::next(lives);
  }
}

}  // namespace oprof
