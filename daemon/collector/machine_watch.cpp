#include "daemon/collector/machine_watch.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <utility>

namespace oprof {
namespace {

// For the whole system, that is 0.04% of a CPU where a read takes 60 µs, as on a busy machine.
constexpr double kMemoryReadsALook = 6;
constexpr Nanoseconds kAllTunablesEvery = 5 * kMinute;

}  // namespace

MachineWatch::MachineWatch(bool whole_system)
    : look_every_(whole_system ? kSecond : kTick),
      looked_at_(monotonic_now() - look_every_),
      memory_(kMemoryReadsALook * kSecond / static_cast<double>(look_every_)) {
  thread_.post([this] { add({.tunables = tunables_->read_all()}); });
  thread_.start([this] { await_writes(); });
}

void MachineWatch::look_if_due() {
  if (monotonic_now() - looked_at_ >= look_every_ && thread_.backlog() == 0) look();
}

std::future<void> MachineWatch::look() {
  std::vector<ProcessNews> news;
  for (const ProcessPointer& process : std::exchange(stirred_, {})) {
    process->stirred = false;
    if (!process->reported || process->awaits_exec || process->kernel_thread) continue;
    const Process& record = process->record;
    news.push_back({record.pid, record.start, record.end, process->program_since, record.name,
                    process->cgroup});
  }
  const Nanoseconds now = monotonic_now();
  const Nanoseconds elapsed = now - std::exchange(looked_at_, now);
  return thread_.post([this, all = std::move(news), elapsed] { read(all, elapsed); });
}

void MachineWatch::read(const std::vector<ProcessNews>& news, Nanoseconds elapsed) {
  add({.memory = memory_.look(news, kills_ ? kills_->take() : std::vector<OomKill>(), elapsed)});
  if (!tunables_) return;
  since_all_tunables_ += elapsed;
  const bool all_are_due = since_all_tunables_ >= kAllTunablesEvery;
  if (all_are_due) since_all_tunables_ = 0;
  add({.tunables = all_are_due ? tunables_->read_all() : tunables_->read_written()});
}

void MachineWatch::await_writes() {
  pollfd ready[] = {{thread_.wake_fd(), POLLIN, 0},
                    {tunables_ ? tunables_->written_fd() : -1, POLLIN, 0}};
  poll(ready, std::size(ready), -1);
  if (eventfd_t posted = 0; ready[0].revents != 0) eventfd_read(thread_.wake_fd(), &posted);
  if (ready[1].revents != 0 && tunables_) add({.tunables = tunables_->read_written()});
}

void MachineWatch::restate() {
  thread_.post([this] {
    if (tunables_) add({memory_.latest(), tunables_->latest()});
  });
}

// The kernel takes milliseconds over these, which can pass while the segment is sealed.
void MachineWatch::close() {
  thread_.post([this] {
    tunables_.reset();
    kills_.reset();
  });
}

void MachineWatch::add(MachineReadings readings) {
  const std::lock_guard lock(mutex_);
  fresh_.append(std::move(readings));
}

MachineReadings MachineWatch::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(fresh_, {});
}

}  // namespace oprof
