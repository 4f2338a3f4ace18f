#include "daemon/tasks/exit_stacks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstring>

#include "daemon/bpf/kernel_offsets.h"
#include "daemon/bpf/saved_registers.h"
#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

constexpr std::size_t kMostExitLogs = 16;  // One for each CPU, but not all of many are that busy.

}  // namespace

ExitStacks::ExitStacks(std::uint32_t logs) : object_("exit stacks", exit_stacks_code()) {
  const KernelOffsets& offsets = kernel_offsets();
  const bpf::exit_stack_settings settings{
      .logs = logs,
      .register_bytes = kSavedRegisterBytes,
      .stack_pointer = kSavedStackPointer * 8,
      .task_memory = known_offset(offsets.task_memory),
      .task_thread_pointer = known_offset(offsets.task_thread_pointer),
      .memory_stack_start = known_offset(offsets.memory_stack_start)};
  object_.set_constants(std::as_bytes(std::span(&settings, 1)));
  object_.resize_map("logs", logs);
  object_.use_ring("doorbell");
  object_.load();
  logs_ = object_.map_memory<bpf::exit_log>("logs", logs);
  link_ = object_.attach("oprof_stacks");
}

std::unique_ptr<ExitStacks> ExitStacks::watch(std::size_t cpus) {
  constexpr bool kKnownMachine =
      kSavedRegisterBytes != 0 && std::endian::native == std::endian::little;
  if (!kKnownMachine || !in_initial_pid_namespace()) return nullptr;
  return make_if_bpf_allows<ExitStacks>(std::clamp<std::size_t>(cpus, 1, kMostExitLogs));
}

void ExitStacks::begin_pass() {
  object_.read_ring([](Bytes) {});
  for (bpf::exit_log& log : logs_) {
    std::atomic_ref(log.wake_at) = std::atomic_ref(log.end) + bpf::kExitLogBytes / 8 * 5;
  }
}

std::shared_ptr<const ExitStack> ExitStacks::find(const Wanted& wanted,
                                                  std::uint64_t register_mask) const {
  bpf::exit_log& log = logs_[wanted.tid % logs_.size()];
  const std::uint64_t position =
      std::atomic_ref(log.places[wanted.tid / logs_.size() % bpf::kExitLogPlaces]).load();
  bpf::exit_record record{};
  std::memcpy(&record, &log.bytes[position % bpf::kExitLogBytes], sizeof record);
  std::atomic_thread_fence(std::memory_order_acquire);
  const bool was_overwritten = std::atomic_ref(log.end).load() - position > bpf::kExitLogBytes;
  if (was_overwritten || record.time < wanted.after || record.time > wanted.before ||
      record.pid_and_tid != (std::uint64_t{wanted.pid} << 32 | wanted.tid)) {
    return nullptr;
  }
  auto found = std::make_shared<ExitStack>();
  sample_registers(record.registers, register_mask, found->registers);
  found->is_32_bit = runs_32_bit_code(record.registers);
  const Bytes stack = std::as_bytes(std::span(record.stack))
                          .first(std::min<std::uint64_t>(record.stack_bytes, sizeof record.stack));
  found->stack.assign(stack.begin(), stack.end());
  return found;
}

}  // namespace oprof
