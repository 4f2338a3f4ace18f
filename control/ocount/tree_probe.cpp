#include "control/ocount/tree_probe.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "daemon/rings/records.h"
#include "events/cpus.h"
#include "events/open.h"

namespace oprof {
namespace {

constexpr std::size_t kProbeRingBytes = 4 << 20;  // 100,000 hits.

}  // namespace

TreeProbe::TreeProbe(const ResolvedEvent& event, const std::vector<int>& threads, bool from_exec)
    : attr_(event.encodings.front().attr) {
  for (const int thread : threads) {
    hits_[thread] = 0;
    if (!from_exec) ancestor_of_[thread] = thread;
  }
  prepare_for_ring(attr_);
  attr_.sample_period = 1;
  attr_.task = 1;
  attr_.comm = attr_.comm_exec = from_exec ? 1 : 0;
  for (const int cpu : online_cpus()) {
    UniqueFd probe = open_event(event.event, attr_, {.cpu = cpu});
    const Ring& ring = rings_.emplace_back(
        open_ring_owner(cpu, kProbeRingBytes, /*privileged=*/true), kProbeRingBytes);
    if (::ioctl(probe.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0) {
      throw os_error("cannot collect the hits of " + event.event.name);
    }
    probes_.push_back(std::move(probe));
  }
}

void TreeProbe::start() {
  for (const UniqueFd& probe : probes_) ::ioctl(probe.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void TreeProbe::stop() {
  for (const UniqueFd& probe : probes_) ::ioctl(probe.get(), PERF_EVENT_IOC_DISABLE, 0);
}

std::vector<int> TreeProbe::descriptors() const {
  std::vector<int> fds;
  fds.reserve(rings_.size());
  for (const Ring& ring : rings_) fds.push_back(ring.fd());
  return fds;
}

void TreeProbe::decode(Bytes record) {
  const Nanoseconds time = time_of(record, attr_);
  const std::uint32_t type = header_of(record).type;
  if (type == PERF_RECORD_SAMPLE) {
    ++seen_;
    if (const auto hit = decode_sample(record, attr_)) pending_.push_back({time, hit->tid});
  } else if (type == PERF_RECORD_FORK) {
    const auto fork = decode_life(record);
    if (fork) pending_.push_back({time, fork->tid, fork->parent_tid, Kind::kFork});
  } else if (type == PERF_RECORD_COMM) {
    const auto comm = decode_comm(record);
    if (comm && comm->exec) pending_.push_back({time, comm->tid, 0, Kind::kExec});
  }
}

void TreeProbe::apply(const Happening& happening) {
  const auto thread = static_cast<int>(happening.thread);
  if (happening.kind == Kind::kExec) {
    if (hits_.contains(thread)) ancestor_of_.emplace(happening.thread, thread);
    return;
  }
  const bool is_fork = happening.kind == Kind::kFork;
  const auto known = ancestor_of_.find(is_fork ? happening.parent : happening.thread);
  if (known == ancestor_of_.end()) {
    if (is_fork) ancestor_of_.erase(happening.thread);  // Its id has gone to a stranger.
  } else if (is_fork) {
    const int ancestor = known->second;
    ancestor_of_[happening.thread] = ancestor;
  } else {
    ++hits_[known->second];
  }
}

void TreeProbe::drain() {
  // A fork is in its ring before the child runs, so what is older than this has its causes here.
  const Nanoseconds horizon = monotonic_now();
  for (Ring& ring : rings_) {
    RingReader& reader = ring.reader();
    reader.begin_pass();
    for (Bytes record = reader.peek(); !record.empty(); record = reader.peek()) {
      decode(record);
      reader.pop(record);
    }
    reader.end_pass();
  }
  std::stable_sort(pending_.begin(), pending_.end(),
                   [](const Happening& a, const Happening& b) { return a.time < b.time; });
  auto next = pending_.begin();
  for (; next != pending_.end() && next->time <= horizon; ++next) apply(*next);
  pending_.erase(pending_.begin(), next);
}

std::uint64_t TreeProbe::lost() const {
  std::uint64_t all = 0;
  for (const UniqueFd& probe : probes_) {
    std::uint64_t value = 0;
    if (::read(probe.get(), &value, sizeof value) == sizeof value) all += value;
  }
  return all - std::min(all, seen_);
}

}  // namespace oprof
