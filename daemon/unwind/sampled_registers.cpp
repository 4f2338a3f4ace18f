#include "daemon/unwind/sampled_registers.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <bit>

namespace oprof {
namespace {

constexpr std::uint64_t kX86_64Mask = 0xff01ff;
constexpr std::size_t kX86_64Sampled = std::popcount(kX86_64Mask);

#if defined(__x86_64__) || defined(__i386__)
constexpr std::uint16_t kSampledMachine = kX86_64.machine;
constexpr std::uint64_t kRegisterMask = sizeof(void*) == 8 ? kX86_64Mask : 0x1ff;
#elif defined(__aarch64__)
constexpr std::uint16_t kSampledMachine = kAarch64.machine;
constexpr std::uint64_t kRegisterMask = 0x1ffffffff;
#else
constexpr std::uint16_t kSampledMachine = 0;
constexpr std::uint64_t kRegisterMask = 0;
#endif

// DWARF's numbers, in the kernel's order: AX BX CX DX SI DI BP SP IP, flags and segments, R8-R15.
constexpr std::uint8_t kUnused = 0xff;
constexpr std::array<std::uint8_t, 24> kX86_64Numbers = {
    0,       3,       2,       1,       4, 5, 6,  7,  16, kUnused, kUnused, kUnused,
    kUnused, kUnused, kUnused, kUnused, 8, 9, 10, 11, 12, 13,      14,      15};
static_assert(std::ranges::count(kX86_64Numbers, kUnused) ==
              kX86_64Numbers.size() - kX86_64Sampled);
constexpr std::array<std::uint8_t, 9> kI386Numbers = {0, 3, 1, 2, 6, 7, 5, 4, 8};
constexpr unsigned kX86ProgramCounter = 8;
constexpr unsigned kArmProgramCounter = 32;

unsigned dwarf_number(const Architecture& cpu, unsigned sampled) {
  if (cpu.has_link_register) return sampled;
  if (cpu.word_size == 4) return sampled < kI386Numbers.size() ? kI386Numbers[sampled] : kUnused;
  return sampled < kX86_64Numbers.size() ? kX86_64Numbers[sampled] : kUnused;
}

// The mask that we ask for ourselves, with no loop to steer.
void load_all_of_x86_64(std::span<const std::uint64_t> sampled, FrameState& state) {
  std::size_t index = 0;
#pragma GCC unroll 24
  for (const std::uint8_t reg : kX86_64Numbers) {
    if (reg != kUnused) state.registers.set(reg, sampled[index++]);
  }
  state.pc = sampled[kX86ProgramCounter];
}

const Architecture* sampled_architecture(std::uint16_t machine, std::uint64_t abi) {
  const Architecture* cpu = architecture_of(machine != 0 ? machine : kSampledMachine);
  if (cpu == nullptr || abi == PERF_SAMPLE_REGS_ABI_NONE) return nullptr;
  if (abi == PERF_SAMPLE_REGS_ABI_64) return cpu;
  return cpu->has_link_register ? nullptr : &kI386;
}

}  // namespace

std::uint64_t user_register_mask() { return kRegisterMask; }

bool load_sampled_registers(const RawSample& sample, std::uint16_t machine, FrameState& state) {
  state.cpu = sampled_architecture(machine, sample.register_abi);
  if (state.cpu == nullptr) return false;
  const Architecture& cpu = *state.cpu;
  state.registers.forget_all();
  state.interrupted = true;
  if (&cpu == &kX86_64 && sample.register_mask == kX86_64Mask &&
      sample.registers.size() == kX86_64Sampled) {
    load_all_of_x86_64(sample.registers, state);
    return true;
  }
  bool has_pc = false;
  std::uint64_t mask = sample.register_mask;
  for (std::uint64_t value : sample.registers) {
    if (mask == 0) break;
    const auto sampled = static_cast<unsigned>(std::countr_zero(mask));
    mask &= mask - 1;
    if (cpu.word_size == 4) value &= 0xffffffff;
    if (sampled == (cpu.has_link_register ? kArmProgramCounter : kX86ProgramCounter)) {
      state.pc = value;
      has_pc = true;
    }
    if (const unsigned reg = dwarf_number(cpu, sampled); reg < kRegisterCount) {
      state.registers.set(reg, value);
    }
  }
  return has_pc && state.registers.get(cpu.stack_pointer);
}

}  // namespace oprof
