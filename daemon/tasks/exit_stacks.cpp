#include "daemon/tasks/exit_stacks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>

#include "daemon/tasks/procfs.h"

namespace oprof {
namespace {

// As many processes as fill the part of a CPU's ring of task records that wakes us.
constexpr std::size_t kExitSlotsPerCpu = 256;
constexpr std::size_t kMostExitSlots = 4096;
constexpr std::int32_t kSmallestPage = 4096;
// Newer than the oldest kernel headers that we build with.
constexpr std::int32_t kCurrentTaskHelper = 158;
constexpr std::int32_t kTaskRegistersHelper = 175;

constexpr BpfCode::Register kSlotRegister = BPF_REG_6;

void point_into_slot(BpfCode& code, std::int32_t offset) {
  code.copy(BPF_REG_1, kSlotRegister);
  code.add(BPF_REG_1, offset);
}

}  // namespace

UniqueFd ExitStacks::load_program() const {
  BpfCode code;
  // The tracepoint got this argument when it was moved ahead of the freeing of memory. So a kernel
  // where we might read another process's stack refuses the program.
  code.read(BPF_REG_0, BPF_REG_1, sizeof(std::uint64_t));

  constexpr BpfCode::Register kIds = BPF_REG_7;
  constexpr std::int16_t kKey = -8;  // The key is the word's low half.
  code.call(BPF_FUNC_get_current_pid_tgid);
  code.copy(kIds, BPF_REG_0);
  code.compute(BPF_REG_0, BPF_AND, static_cast<std::int32_t>(slots_.size() - 1));
  code.write(BPF_REG_10, kKey, BPF_REG_0);
  code.name_map(BPF_REG_1, slots_.map());
  code.copy(BPF_REG_2, BPF_REG_10);
  code.add(BPF_REG_2, kKey);
  code.call(BPF_FUNC_map_lookup_elem);
  const std::size_t no_slot = code.jump_if(BPF_REG_0, BPF_JEQ, 0);
  code.copy(kSlotRegister, BPF_REG_0);
  code.set(BPF_REG_1, 1);
  code.exchange(kSlotRegister, offsetof(Slot, being_written), BPF_REG_1);
  const std::size_t slot_is_busy = code.jump_if(BPF_REG_1, BPF_JNE, 0);

  code.write(kSlotRegister, offsetof(Slot, pid_and_tid), kIds);
  code.call(BPF_FUNC_ktime_get_ns);
  code.write(kSlotRegister, offsetof(Slot, time), BPF_REG_0);
  code.call(kCurrentTaskHelper);
  code.copy(BPF_REG_1, BPF_REG_0);
  code.call(kTaskRegistersHelper);
  code.copy(BPF_REG_3, BPF_REG_0);
  point_into_slot(code, offsetof(Slot, registers));
  code.set(BPF_REG_2, kSavedRegisterBytes);
  code.call(BPF_FUNC_probe_read_kernel);

  // A read is all or nothing, so where the next page is not there, we try the rest of this one.
  static_assert(sizeof(Slot::stack) < kSmallestPage);
  constexpr std::int16_t kStackPointer = offsetof(Slot, registers) + 8 * kSavedStackPointer;
  const auto copy_stack = [&] {
    code.write(kSlotRegister, offsetof(Slot, stack_bytes), BPF_REG_2);
    point_into_slot(code, offsetof(Slot, stack));
    code.read(BPF_REG_3, kSlotRegister, kStackPointer);
    code.call(BPF_FUNC_probe_read_user);
    return code.jump_if(BPF_REG_0, BPF_JEQ, 0);
  };
  code.set(BPF_REG_2, sizeof(Slot::stack));
  const std::size_t copied_all = copy_stack();
  code.read(BPF_REG_2, kSlotRegister, kStackPointer);
  code.compute(BPF_REG_2, BPF_XOR, -1);
  code.compute(BPF_REG_2, BPF_AND, kSmallestPage - 1);
  code.add(BPF_REG_2, 1);
  const std::size_t tried_that = code.jump_if(BPF_REG_2, BPF_JGE, sizeof(Slot::stack));
  const std::size_t copied_some = copy_stack();
  code.land(tried_that);
  code.set(BPF_REG_2, 0);
  code.write(kSlotRegister, offsetof(Slot, stack_bytes), BPF_REG_2);

  code.land(copied_all);
  code.land(copied_some);
  code.set(BPF_REG_1, 0);
  code.exchange(kSlotRegister, offsetof(Slot, being_written), BPF_REG_1);
  code.land(no_slot);
  code.land(slot_is_busy);
  code.set(BPF_REG_0, 0);
  code.finish();
  return code.load("oprof_stacks", BPF_PROG_TYPE_RAW_TRACEPOINT);
}

std::unique_ptr<ExitStacks> ExitStacks::watch(std::size_t cpus) {
  constexpr bool kKnownMachine =
      kSavedRegisterBytes != 0 && std::endian::native == std::endian::little;
  if (!kKnownMachine || !in_initial_pid_namespace()) return nullptr;
  auto stacks = std::make_unique<ExitStacks>(
      std::min(std::bit_ceil(cpus) * kExitSlotsPerCpu, kMostExitSlots));
  if (!stacks->slots_) return nullptr;
  stacks->link_ = attach_to_tracepoint(stacks->load_program(), "sched_process_exit");
  return stacks->link_ ? std::move(stacks) : nullptr;
}

std::shared_ptr<const ExitStack> ExitStacks::find(const Wanted& wanted,
                                                  std::uint64_t register_mask) const {
  Slot& slot = slots_[wanted.tid & (slots_.size() - 1)];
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
  found->stack.assign(slot.stack.begin(), slot.stack.begin() + bytes);
  std::atomic_thread_fence(std::memory_order_acquire);
  const bool was_overwritten = being_written.load() != 0 || written_at.load() != time;
  return was_overwritten ? nullptr : found;
}

}  // namespace oprof
