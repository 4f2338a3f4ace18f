#include "daemon/rings/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <utility>

#include "libop/base/text.h"

namespace oprof {

void prepare_for_ring(perf_event_attr& attr) {
  attr.size = sizeof attr;
  attr.disabled = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  attr.sample_id_all = 1;
  attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
}

perf_event_attr dummy_attr() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.exclude_kernel = 1;
  prepare_for_ring(attr);
  return attr;
}

std::uint64_t counter_read_format() {
  static const std::uint64_t format = [] {
    constexpr std::uint64_t kReadLost = 1U << 4;  // PERF_FORMAT_LOST
    constexpr std::uint64_t kTimes =
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    perf_event_attr attr = dummy_attr();
    attr.read_format = kTimes | kReadLost;
    return try_open_event(attr, {.pid = 0}) || errno != EINVAL ? attr.read_format : kTimes;
  }();
  return format;
}

UniqueFd try_open_counter(perf_event_attr attr, EventTarget target) {
  attr.read_format = counter_read_format();
  return try_open_event(attr, target);
}

UniqueFd open_ring_owner(int cpu, std::size_t wake_bytes, bool privileged) {
  perf_event_attr attr = dummy_attr();
  attr.watermark = 1;
  attr.wakeup_watermark = static_cast<std::uint32_t>(wake_bytes);
  const EventTarget target{.pid = privileged ? -1 : getpid(), .cpu = cpu};
  UniqueFd owner = try_open_event(attr, target);
  if (!owner && errno != ENODEV) {
    const int errnum = errno;
    throw explain_open_failure(Event{.name = "processes"}, attr, target, errnum);
  }
  return owner;
}

Ring::Ring(UniqueFd owner, std::size_t bytes) : owner_(std::move(owner)) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* memory = mmap(nullptr, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
  if (memory == MAP_FAILED) {
    if (errno != EPERM && errno != ENOMEM) throw os_error("cannot map a ring for samples");
    throw RingTooLarge("cannot lock " + format_size(bytes) + " of memory on each CPU for samples",
                       "raise `ulimit -l` or kernel.perf_event_mlock_kb, or stop other profilers");
  }
  mapping_ = {static_cast<std::byte*>(memory), page + bytes};
  reader_.emplace(*static_cast<perf_event_mmap_page*>(memory), mapping_.subspan(page));
}

Ring::~Ring() { munmap(mapping_.data(), mapping_.size()); }

}  // namespace oprof
