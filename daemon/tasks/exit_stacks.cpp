#include "daemon/tasks/exit_stacks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>

#include "daemon/bpf/saved_registers.h"
#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

// As many processes as fill the part of a CPU's ring of task records that wakes us.
constexpr std::size_t kExitSlotsPerCpu = 256;
constexpr std::size_t kMostExitSlots = 4096;

}  // namespace

ExitStacks::ExitStacks(std::uint32_t slots) : object_("exit stacks", exit_stacks_code()) {
  const bpf::exit_stack_settings settings{slots - 1, kSavedRegisterBytes, kSavedStackPointer};
  object_.set_constants(std::as_bytes(std::span(&settings, 1)));
  object_.resize_map("slots", slots);
  object_.load();
  slots_ = object_.map_memory<bpf::exit_slot>("slots", slots);
  link_ = object_.attach("oprof_stacks");
}

std::unique_ptr<ExitStacks> ExitStacks::watch(std::size_t cpus) {
  constexpr bool kKnownMachine =
      kSavedRegisterBytes != 0 && std::endian::native == std::endian::little;
  if (!kKnownMachine || !in_initial_pid_namespace()) return nullptr;
  return make_if_bpf_allows<ExitStacks>(
      std::min(std::bit_ceil(cpus) * kExitSlotsPerCpu, kMostExitSlots));
}

std::shared_ptr<const ExitStack> ExitStacks::find(const Wanted& wanted,
                                                  std::uint64_t register_mask) const {
  bpf::exit_slot& slot = slots_[wanted.tid & (slots_.size() - 1)];
  const std::atomic_ref being_written(slot.being_written);
  const std::atomic_ref written_at(slot.time);
  const Nanoseconds time = written_at.load();
  if (time < wanted.after || time > wanted.before || being_written.load() != 0 ||
      slot.pid_and_tid != (std::uint64_t{wanted.pid} << 32 | wanted.tid)) {
    return nullptr;
  }
  auto found = std::make_shared<ExitStack>();
  sample_registers(slot.registers, register_mask, found->registers);
  found->is_32_bit = runs_32_bit_code(slot.registers);
  const std::uint64_t bytes = std::atomic_ref(slot.stack_bytes).load();
  const Bytes stack = std::as_bytes(std::span(slot.stack)).first(bytes);
  found->stack.assign(stack.begin(), stack.end());
  std::atomic_thread_fence(std::memory_order_acquire);
  const bool was_overwritten = being_written.load() != 0 || written_at.load() != time;
  return was_overwritten ? nullptr : found;
}

}  // namespace oprof
