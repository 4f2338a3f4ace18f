#include "daemon/sources/waits/loader/wait_source.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "daemon/sources/waits/call_rules.h"
#include "daemon/sources/waits/waits.h"
#include "daemon/unwind/unwinder.h"
#include "libop/base/files.h"

namespace oprof {

OPROF_BPF_CODE(off_cpu)
OPROF_BPF_CODE(syscall_time)
OPROF_BPF_CODE(lock_wait)
OPROF_BPF_CODE(io)

namespace {

constexpr Nanoseconds kDefaultWaitPeriod = kMillisecond;
constexpr Nanoseconds kTotalsInterval = kTick / 2;
constexpr std::uint32_t kTotalsPerBatch = 512;

Bytes code_for(EventKind kind) {
  if (kind == EventKind::kOffCpu) return off_cpu_code();
  if (kind == EventKind::kSyscallTime) return syscall_time_code();
  return is_io(kind) ? io_code() : lock_wait_code();
}

template <typename T>
T load_shared(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_SEQ_CST);
}

}  // namespace

void open_wait_sources(const SourceConfig& config, Sources& sources) {
  std::vector<std::size_t> io;
  for (std::size_t place = 0; place < config.settings.events.size(); ++place) {
    const Event& event = config.settings.events[place].event;
    if (is_io(event.kind)) {
      io.push_back(place);
    } else if (event.measures_waiting()) {
      sources.push_back(std::make_unique<WaitSource>(config, std::vector{place}));
    }
  }
  if (!io.empty()) sources.push_back(std::make_unique<WaitSource>(config, io));
}

WaitSource::WaitSource(const SourceConfig& config, const std::vector<std::size_t>& places)
    : event_(config.settings.events[places[0]].event),
      object_(event_.name, code_for(event_.kind)),
      threads_(object_, config) {
  if (!event_.user || (!event_.kernel && event_.kind == EventKind::kLockWait)) {
    throw Error(event_.name + " cannot leave out " + (event_.user ? "the kernel" : "user code") +
                    ": every wait is the kernel's, on behalf of a thread",
                "name the event without its kernel and user fields");
  }
  event_.stack_depth = config.settings.stack_depth;
  for (const std::size_t place : places) {
    ResolvedEvent asked = config.settings.events[place];
    asked.event.stack_depth = event_.stack_depth;
    outputs_.push_back({asked.spec, asked.event.kind,
                        config.add_event ? config.add_event(place, asked.event) : 0});
  }
  load();
  // A trace takes each of these waits from its sample. It has OFF_CPU and SYSCALL_TIME by itself.
  if (config.settings.trace && (event_.kind == EventKind::kLockWait || is_io(event_.kind))) {
    control_->period = 0;
  }
  if (event_.stack_depth != 0 && config.follow_scripts) {
    script_readers_ = config.follow_scripts(object_, threads_.iterator());
  }
  KernelLocks locks;
  if (event_.kind == EventKind::kLockWait) {
    locks = KernelLocks(try_read_file("/proc/kallsyms").value_or(""));
    if (!locks.knows_code()) {
      throw Error("cannot record LOCK_WAIT: /proc/kallsyms hides the kernel's addresses",
                  "run as root or with CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1");
    }
    control_->static_begin = locks.static_data().begin;
    control_->static_end = locks.static_data().end;
  }
  decoder_ = std::make_unique<WaitDecoder>(event_.kind, user_register_mask(), std::move(locks));

  if (!event_.kernel) decoder_->leave_out_kernel();
}

void WaitSource::load() {
  const std::uint32_t cpus = std::max(libbpf_num_possible_cpus(), 1);
  const auto online = static_cast<std::uint32_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  const std::uint32_t ring_size = std::clamp(std::bit_ceil(online), 8U, 64U) << 20;
  object_.resize_map("ring", ring_size);
  object_.resize_map("cpus", cpus);
  object_.resize_map("scratches", cpus + 1);
  const bool names_objects = event_.kind == EventKind::kOffCpu || is_io(event_.kind);
  if (names_objects) object_.resize_map("namers", cpus + 1);
  if (event_.kind == EventKind::kOffCpu) object_.resize_map("turns", cpus);
  for (const char* table : {"even_totals", "odd_totals"}) {
    object_.resize_map(table, std::clamp(online * 1024, 16384U, 65536U));
  }
  choose_resume_hook(object_, event_.stack_depth != 0);
  object_.load();

  cpus_ = object_.map_memory<bpf::wait_cpu>("cpus", cpus);
  control_ = &threads_.follow();
  control_->period =
      event_.count != 0 ? std::min<std::uint64_t>(event_.count, kSecond) : kDefaultWaitPeriod;
  control_->ring_size = ring_size;
  control_->stacks = event_.stack_depth != 0;
  control_->sweep_slot = cpus;
  if (names_objects) write_call_rules(*control_);
  control_->name_seed = random_word();
}

void WaitSource::start() {
  if (!measuring_.empty()) return;
  discard_waits();
  const Nanoseconds now = monotonic_now();
  control_->start_time = control_->pass_time = settled_ = now;
  measuring_ = object_.attach_all("maybe_");
  control_->has_resume_hook = attach_resume_hook(object_, measuring_);
  if (!control_->has_resume_hook && object_.will_load("resume_probe")) {
    add_notice(
        notices_,
        "OFF_CPU stacks stop at their first user frame: whole ones need Linux 6.16, or a kernel "
        "that allows kprobes.");
  }
  for (BpfLink& link : object_.attach_all("on_")) measuring_.push_back(std::move(link));
  threads_.run_pass(bpf::kStartPass, now);
}

// Those that ended after the last drain belong to the pause.
void WaitSource::discard_waits() {
  Batch discarded{.time = {0, monotonic_now()}};
  drain(discarded, /*settle=*/true);
}

Nanoseconds WaitSource::drain(Batch& batch, bool settle) {
  const Nanoseconds now = batch.time.end;
  const std::size_t first = batch.samples.size();
  batch_ = &batch;
  read_ring();
  if (settle && !measuring_.empty() && event_.kind != EventKind::kLockWait) {
    threads_.run_pass(bpf::kSweepPass, now, [this] { read_ring(); });
  }
  if (settle || now >= next_totals_) {
    next_totals_ = now + kTotalsInterval;
    read_totals();
  }
  if (settle) {
    report_losses();
    settled_ = now;
  }
  // What ended while we were reading belongs to no later slice.
  for (std::size_t at = first; stopping_ && at < batch.samples.size(); ++at)
    batch.samples[at].raw.time = std::min(batch.samples[at].raw.time, now - 1);
  batch_ = nullptr;
  // A wait that goes on is reported only when it ends, or by a sweep.
  return settled_;
}

// Detaching takes tens of milliseconds. So it waits until all sources have had their last drain,
// and does not hold up those that take over.
void WaitSource::release(Batch&) {
  if (!std::exchange(stopping_, false) || is_replaced_) return;
  // In reverse, so that no interrupt is seen to begin and not to end.
  while (!measuring_.empty()) measuring_.pop_back();
  discard_waits();
}

void WaitSource::add(const WaitSample& wait) {
  if (wait.is_for_label) {
    batch_->samples.push_back(to_sample(wait, outputs_.front().number, event_.stack_depth));
    return;
  }
  for (const Output& output : outputs_) {
    if (Measure::of(output.kind).unit != Unit::kBytes) {
      batch_->samples.push_back(to_sample(wait, output.number, event_.stack_depth));
    } else if (wait.bytes != 0 && wait.wrote == (output.kind == EventKind::kIoWritten)) {
      Sample& moved =
          batch_->samples.emplace_back(to_sample(wait, output.number, event_.stack_depth));
      moved.weight = wait.bytes;
      moved.wait->longest = 0;
    }
  }
}

void WaitSource::lose(Loss loss) {
  if (loss.count != 0) batch_->losses.push_back({loss, batch_->time});
}

void WaitSource::read_ring() {
  object_.read_ring([this](Bytes record) { decoder_->add_record(record, *this); });
}

void WaitSource::wait_for_updates() {
  for (const bpf::wait_cpu& cpu : cpus_) {
    const __u64 updates = load_shared(cpu.updates);
    while (updates % 2 != 0 && load_shared(cpu.updates) == updates) usleep(20);
  }
}

void WaitSource::read_totals() {
  std::uint64_t updates = 0;
  for (const bpf::wait_cpu& cpu : cpus_) updates += load_shared(cpu.updates);
  if (std::exchange(updates_seen_, updates) == updates) return;

  const std::uint32_t epoch = __atomic_fetch_add(&control_->epoch, 1, __ATOMIC_SEQ_CST);
  wait_for_updates();
  read_ring();

  const int table = object_.map_fd(epoch % 2 == 0 ? "even_totals" : "odd_totals");
  const std::size_t key_size = wait_key_size(event_.kind);
  std::vector<std::byte> keys(kTotalsPerBatch * key_size);
  std::vector<bpf::wait_total> totals(kTotalsPerBatch);
  std::uint32_t position = 0;
  for (int status = 0; status == 0;) {
    std::uint32_t count = kTotalsPerBatch;
    status = bpf_map_lookup_and_delete_batch(table, &position, &position, keys.data(),
                                             totals.data(), &count, nullptr);
    if (status != 0 && status != -ENOENT) break;  // What is left comes with a later epoch.
    for (std::uint32_t i = 0; i < count; ++i) {
      bpf::wait_key key{};
      std::memcpy(&key, &keys[i * key_size], key_size);
      decoder_->add_total(epoch, key, totals[i], *this);
    }
  }
  if (decoder_->end_epoch(epoch, batch_->time.end, *this)) control_->name_seed = random_word();
}

void WaitSource::report_losses() {
  batch_->notices.insert(batch_->notices.end(), notices_.begin(), notices_.end());
  if (decoder_->take_lost_times()) {
    batch_->notices.emplace_back(
        "The recorder was held up, so some waits have no stack and only a rough time; their totals "
        "remain true.");
  }
  lose({LossCause::kExactEvents, take_shared(control_->lost_to_ring)});
  lose({LossCause::kTableFull, take_shared(control_->lost_to_table)});
  // A run that LOCK_WAIT misses is for a lock of its own, or for an interrupt's meanwhile.
  if (event_.kind == EventKind::kLockWait) return;
  const std::uint64_t missed = object_.missed_runs("on_");
  lose({LossCause::kThrottled, missed - std::exchange(missed_runs_seen_, missed)});
}

}  // namespace oprof
