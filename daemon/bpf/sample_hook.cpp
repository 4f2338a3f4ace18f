#include "daemon/bpf/sample_hook.h"

#include <sys/ioctl.h>

#include <atomic>
#include <random>

#include "daemon/bpf/kernel_offsets.h"
#include "daemon/bpf/programs.h"
#include "daemon/bpf/saved_registers.h"

namespace oprof {

OPROF_BPF_CODE(sample_hook)

namespace {

bool is_timer_attr(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

// Whether the event never fires while a tracing program or a call on a map runs.
bool fires_outside_bpf(const perf_event_attr& attr) {
  if (attr.type != PERF_TYPE_SOFTWARE) return attr.exclude_kernel != 0;
  return attr.exclude_kernel != 0 || attr.config == PERF_COUNT_SW_PAGE_FAULTS ||
         attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
         attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

std::uint64_t random_mark() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1ULL << 60, 1ULL << 62)(source);
}

// Leaves the object with one of its two programs, ready to be loaded.
void prepare_hook(BpfObject& object, const char* unwanted, std::uint64_t timer_mark) {
  const KernelOffsets& offsets = kernel_offsets();
  if (kSavedRegisterBytes == 0) throw Error("this machine's registers are not known");
  const bpf::capture_settings settings{
      .timer_mark = timer_mark,
      .timer_to_mark =
          std::int64_t{known_offset(offsets.event_config2)} - known_offset(offsets.event_timer),
      .task_memory = known_offset(offsets.task_memory),
      .task_thread_pointer = known_offset(offsets.task_thread_pointer),
      .task_signal_stack = known_offset(offsets.task_signal_stack),
      .task_signal_stack_size = known_offset(offsets.task_signal_stack_size),
      .memory_stack_start = known_offset(offsets.memory_stack_start),
      .stack_pointer = kSavedStackPointer * 8};
  object.set_constants(std::as_bytes(std::span(&settings, 1)));
  object.leave_out(unwanted);
}

std::uint64_t allow(bpf::capture_control& control, std::uint64_t read, std::uint64_t room) {
  std::atomic_ref(control.allowed) = read + room;
  std::atomic_ref(control.wake_at) = read + room / 2;
  return std::atomic_ref(control.cut).exchange(0);
}

}  // namespace

std::shared_ptr<SampleHook> SampleHook::shared() {
  static std::mutex mutex;
  static std::weak_ptr<SampleHook> known;
  const std::lock_guard lock(mutex);
  std::shared_ptr<SampleHook> hook = known.lock();
  if (!hook) known = hook = make_if_bpf_allows<SampleHook>();
  return hook;
}

SampleHook::SampleHook() : object_("whole stacks", sample_hook_code()), timer_mark_(random_mark()) {
  prepare_hook(object_, "oprof_event", timer_mark_);
  const std::uint32_t cpus = possible_cpu_count();
  object_.resize_map("controls", cpus);
  object_.use_ring("doorbell");
  object_.load();
  controls_ = object_.map_memory<bpf::capture_control>("controls", cpus);
  timer_link_ = object_.attach("oprof_timer");
}

void SampleHook::lend_maps(BpfObject& object) const {
  for (const char* map : {"outputs", "controls", "doorbell"}) {
    object.share_map(map, object_.map_fd(map));
  }
}

void SampleHook::chain(Kind kind, int program) {
  object_.set_descriptor(kind == kTimers ? "next_timer" : "next_event", 0, program);
}

void SampleHook::mark(perf_event_attr& attr) const {
  if (is_timer_attr(attr)) attr.config2 = timer_mark_;
}

// The kernel refuses it for tracepoints and probes, whose samples then have no captures.
bool SampleHook::attach(const perf_event_attr& attr, int event_fd, bool skips_are_counted) {
  if (is_timer_attr(attr)) {
    kinds_attached_ |= kTimers;
    return true;
  }
  if (!fires_outside_bpf(attr) && !skips_are_counted) return false;
  std::call_once(overflow_tried_, [&] {
    try {
      prepare_hook(overflow_.emplace("whole stacks", sample_hook_code()), "oprof_timer",
                   timer_mark_);
      lend_maps(*overflow_);
      overflow_->share_map("next_event", object_.map_fd("next_event"));
      overflow_->load();
    } catch (const Error&) {
      overflow_.reset();
    }
  });
  const bool attached = overflow_ && ioctl(event_fd, PERF_EVENT_IOC_SET_BPF,
                                           overflow_->program_fd("oprof_event")) == 0;
  if (attached) kinds_attached_ |= kOtherEvents;
  return attached;
}

void SampleHook::connect(int cpu, int output_fd, std::uint64_t room, std::uint32_t sample_copy) {
  const std::lock_guard lock(mutex_);
  if (static_cast<std::size_t>(cpu) >= controls_.size()) return;
  object_.set_descriptor("outputs", cpu, output_fd);
  outputs_[cpu] = output_fd;
  bpf::capture_control& control = controls_[cpu];
  allow(control, sent(cpu), room);
  std::atomic_ref(control.sample_copy) = sample_copy;
  std::atomic_ref(control.enabled) = 1;
}

void SampleHook::disconnect(int cpu, int output_fd) {
  const std::lock_guard lock(mutex_);
  const auto known = outputs_.find(cpu);
  if (known == outputs_.end() || known->second != output_fd) return;
  outputs_.erase(known);
  std::atomic_ref(controls_[cpu].enabled) = 0;
  object_.set_descriptor("outputs", cpu, -1);
}

std::uint64_t SampleHook::make_room(int cpu, int output_fd, std::uint64_t read,
                                    std::uint64_t room) {
  const std::lock_guard lock(mutex_);
  const auto known = outputs_.find(cpu);
  if (known == outputs_.end() || known->second != output_fd) return 0;
  return allow(controls_[cpu], read, room);
}

std::uint64_t SampleHook::sent(int cpu) const {
  if (static_cast<std::size_t>(cpu) >= controls_.size()) return 0;
  return std::atomic_ref(controls_[cpu].sent);
}

bool SampleHook::was_serving_interrupt(int cpu, std::uint64_t stack_pointer) const {
  constexpr std::uint64_t kDeepestIdleLoop = 8 << 10;  // Half of the smallest kernel stack.
  if (static_cast<std::size_t>(cpu) >= controls_.size()) return false;
  const std::uint64_t idle_stack = std::atomic_ref(controls_[cpu].idle_stack);
  return idle_stack != 0 && stack_pointer != 0 && idle_stack - stack_pointer > kDeepestIdleLoop;
}

std::uint64_t SampleHook::idle_ticks(int cpu) const {
  if (static_cast<std::size_t>(cpu) >= controls_.size()) return 0;
  return std::atomic_ref(controls_[cpu].idle_ticks);
}

void SampleHook::answer_doorbell() {
  const std::lock_guard lock(mutex_);
  object_.read_ring([](Bytes) {});
}

}  // namespace oprof
