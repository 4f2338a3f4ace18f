#include <unistd.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "daemon/sources/trace/trace.h"
#include "daemon/sources/trace/trace_decoder.h"
#include "daemon/sources/waits/loader/followed_threads.h"

namespace oprof {

#ifndef OPROF_WAITS_LACK

OPROF_BPF_CODE(trace)

namespace {

// Programs called on_thread_* are for a trace alone. The others serve IRQ_TIME too.
class TraceSource final : public SampleSource {
 public:
  TraceSource(const SourceConfig& config, const std::string& what, TraceDecoder::Options options,
              std::string irq_spec)
      : options_(options),
        irq_spec_(std::move(irq_spec)),
        object_(what, trace_code()),
        threads_(object_, config),
        decoder_(options) {
    const std::uint32_t cpus = possible_cpu_count();
    const std::uint32_t ring_size = ring_size_for(config.settings.ring_budget);
    const bool stacks = options.stack_depth != 0;
    object_.resize_map("ring", ring_size);
    object_.resize_map("scratches", stacks ? 2 * cpus + 1 : cpus + 1);
    if (!options.traces) object_.leave_out("on_thread_");
    choose_resume_hook(object_, stacks);
    object_.load();
    trace_ = object_.map_memory<bpf::trace_control>("trace_controls", 1).data();
    trace_->traces_threads = options.traces;
    control_ = &threads_.follow();
    control_->ring_size = ring_size;
    control_->stacks = stacks;
    control_->sweep_slot = cpus;
    if (stacks && config.follow_scripts) {
      script_readers_ = config.follow_scripts(object_, threads_.iterator());
    }
  }

  [[nodiscard]] SourceTraits traits() const override { return {.needs_polling = true}; }
  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    return {object_.map_fd("ring")};
  }

  void start() override {
    if (!measuring_.empty()) return;
    measuring_ = object_.attach_all("maybe_");
    control_->has_resume_hook = attach_resume_hook(object_, measuring_);
    for (BpfLink& link : object_.attach_all("on_")) measuring_.push_back(std::move(link));
    const Nanoseconds now = monotonic_now();
    control_->start_time = now;
    __atomic_store_n(&trace_->is_on, 1, __ATOMIC_SEQ_CST);
    if (options_.traces) threads_.run_pass(bpf::kStartPass, now);
  }

  void stop(const Sources&) override {
    if (__atomic_exchange_n(&trace_->is_on, 0, __ATOMIC_SEQ_CST) != 0) stopped_ = monotonic_now();
  }

  void list_unfinished() override { lists_unfinished_ = true; }

  Nanoseconds drain(Batch& batch, bool /*settle*/) override {
    const auto read_ring = [&] {
      std::size_t bytes = 0;
      object_.read_ring([&](Bytes record) {
        decoder_.add_record(record, batch);
        // Many CPUs may fill it as fast as it is read.
        if ((bytes += record.size()) >= control_->ring_size) object_.stop_reading();
      });
      take_shared(trace_->daemon_is_woken);
    };
    read_ring();
    const std::optional<Nanoseconds> stopped = std::exchange(stopped_, std::nullopt);
    const bool sweeps = std::exchange(lists_unfinished_, false) || stopped;
    if (sweeps && options_.traces) {
      decoder_.set_provisional(!stopped);
      threads_.run_pass(bpf::kSweepPass, stopped.value_or(batch.time.end), read_ring);
      read_ring();
      decoder_.set_provisional(false);
    }
    // A stack follows its event within microseconds.
    decoder_.flush(batch.time.end + (sweeps ? 1 : -kMillisecond), batch);
    report_losses(batch);
    if (stopped) measuring_.clear();
    return batch.time.end;
  }

  void describe(const Totals& totals, CollectorStatistics& statistics) const override {
    if (!options_.irq_time) return;
    statistics.events.push_back({irq_spec_, totals.events[*options_.irq_time].samples});
  }

 private:
  // A CPU that does nothing but system calls fills its share in a twentieth of a second.
  [[nodiscard]] std::uint32_t ring_size_for(std::uint64_t budget) const {
    const auto online = static_cast<std::uint64_t>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
    const std::uint64_t usual = options_.traces ? std::clamp<std::uint64_t>(8 * online, 32, 256)
                                                : std::clamp<std::uint64_t>(online, 4, 64);
    return std::bit_floor(budget == 0 ? usual << 20
                                      : std::clamp<std::uint64_t>(budget, 64 << 10, 1 << 30));
  }

  void report_losses(Batch& batch) {
    if (const std::uint64_t lost = take_shared(trace_->lost); lost != 0) {
      const auto first = static_cast<Nanoseconds>(take_shared(trace_->first_lost));
      const auto last = static_cast<Nanoseconds>(trace_->last_lost);
      const TimeRange time{first != 0 ? std::min(first, last) : last, last + 1};
      const std::uint64_t interrupts =
          options_.irq_time ? std::min(lost, take_shared(trace_->lost_interrupts)) : 0;
      // A loss of samples is a gap in the trace too.
      if (interrupts != 0) batch.losses.push_back({{LossCause::kExactEvents, interrupts}, time});
      batch.trace.gaps.push_back({time, {LossCause::kRingFull, lost - interrupts}});
    }
    const std::uint64_t missed = object_.missed_runs("on_thread_");
    batch.trace.gaps.push_back(
        {batch.time, {LossCause::kThrottled, missed - std::exchange(missed_runs_seen_, missed)}});
    batch.trace.gaps.push_back(
        {batch.time, {LossCause::kTableFull, take_shared(control_->lost_to_table)}});
  }

  TraceDecoder::Options options_;
  std::string irq_spec_;
  BpfObject object_;
  FollowedThreads threads_;
  std::shared_ptr<void> script_readers_;
  TraceDecoder decoder_;
  bpf::wait_control* control_ = nullptr;
  bpf::trace_control* trace_ = nullptr;
  std::vector<BpfLink> measuring_;      // Empty while paused.
  std::optional<Nanoseconds> stopped_;  // Until the next drain.
  bool lists_unfinished_ = false;
  std::uint64_t missed_runs_seen_ = 0;
};

}  // namespace

#endif

void open_trace_source(const SourceConfig& config, [[maybe_unused]] Sources& sources) {
  const std::vector<ResolvedEvent>& events = config.settings.events;
  const auto irq_time = std::ranges::find(events, EventKind::kIrqTime,
                                          [](const ResolvedEvent& it) { return it.event.kind; });
  const TraceSettings& trace = config.settings.trace;
  if (!trace && irq_time == events.end()) return;
  const std::string what = trace ? "a trace" : irq_time->event.name;
#ifdef OPROF_WAITS_LACK
  throw Error("cannot record " + what + ": oprof was built without " OPROF_WAITS_LACK,
              "build it for x86-64 or aarch64, with clang and libbpf-dev installed");
#else
  TraceDecoder::Options options{trace.on, trace ? trace.stack_depth : 0};
  std::string irq_spec;
  if (irq_time != events.end()) {
    if (!irq_time->event.kernel) {
      throw Error("IRQ_TIME cannot leave out the kernel: interrupts run nowhere else",
                  "name the event without its kernel and user fields");
    }
    const auto place = static_cast<std::size_t>(irq_time - events.begin());
    options.irq_time = config.add_event ? config.add_event(place, irq_time->event) : 0;
    irq_spec = irq_time->spec;
  }
  sources.push_back(std::make_unique<TraceSource>(config, what, options, irq_spec));
#endif
}

}  // namespace oprof
