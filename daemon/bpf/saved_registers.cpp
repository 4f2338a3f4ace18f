#include "daemon/bpf/saved_registers.h"

#include <bit>
#include <iterator>

namespace oprof {
namespace {

// From perf's number for a register to its place in struct pt_regs. DS to GS are not saved.
std::uint64_t saved_register(const SavedRegisters& saved, std::size_t number) {
#if defined(__x86_64__)
  static constexpr int kPlaces[] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18, 17, 20,
                                    -1, -1, -1, -1, 9,  8,  7, 6,  3,  2,  1,  0};
  return number < std::size(kPlaces) && kPlaces[number] >= 0 ? saved[kPlaces[number]] : 0;
#else
  return number <= 32 ? saved[number] : 0;
#endif
}

}  // namespace

bool runs_32_bit_code(const SavedRegisters& saved) {
#if defined(__x86_64__)
  return (saved[17] & 0xffff) == 0x23;
#else
  return (saved[33] & 0x10) != 0;
#endif
}

void sample_registers(const SavedRegisters& saved, std::uint64_t mask,
                      std::vector<std::uint64_t>& sampled) {
  sampled.clear();
  for (; mask != 0; mask &= mask - 1) {
    sampled.push_back(saved_register(saved, std::countr_zero(mask)));
  }
}

}  // namespace oprof
