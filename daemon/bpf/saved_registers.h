// A thread's user registers as the kernel saved them, in the start of its struct pt_regs.
#pragma once

#include <linux/types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace oprof {

using SavedRegisters = __u64[34];  // All of x86-64's, and aarch64's user part.

#if defined(__x86_64__)
inline constexpr std::int32_t kSavedRegisterBytes = 21 * 8;
inline constexpr std::size_t kSavedStackPointer = 19;
#elif defined(__aarch64__)
inline constexpr std::int32_t kSavedRegisterBytes = sizeof(SavedRegisters);
inline constexpr std::size_t kSavedStackPointer = 31;
#else
inline constexpr std::int32_t kSavedRegisterBytes = 0;  // We do not know this machine's.
inline constexpr std::size_t kSavedStackPointer = 0;
#endif

bool runs_32_bit_code(const SavedRegisters& saved);
// Sets `sampled` to what a perf sample has for that sample_regs_user.
void sample_registers(const SavedRegisters& saved, std::uint64_t mask,
                      std::vector<std::uint64_t>& sampled);

}  // namespace oprof
