#include "daemon/recorder/sample.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace oprof {

std::uint64_t program_counter(std::span<const std::uint64_t> registers) {
#if defined(__aarch64__)
  constexpr unsigned kBit = 32;  // PERF_REG_ARM64_PC
#else
  constexpr unsigned kBit = 8;  // PERF_REG_X86_IP
#endif
  const auto index = static_cast<std::size_t>(
      std::popcount(user_register_mask() & ((std::uint64_t{1} << kBit) - 1)));
  return index < registers.size() ? registers[index] : 0;
}

void Sample::detach(bool keep_stack) {
  stack_was_dropped = !keep_stack && !raw.stack.empty();
  if (!keep_stack) raw.stack = {};
  if (!keep_stack && capture) capture->stacks.clear();
  auto words = std::make_unique_for_overwrite<std::uint64_t[]>(
      raw.callchain.size() + raw.registers.size() + (raw.stack.size() + 7) / 8);
  std::uint64_t* registers = std::copy(raw.callchain.begin(), raw.callchain.end(), words.get());
  auto* stack = reinterpret_cast<std::byte*>(
      std::copy(raw.registers.begin(), raw.registers.end(), registers));
  std::copy(raw.stack.begin(), raw.stack.end(), stack);
  raw.callchain = {words.get(), raw.callchain.size()};
  raw.registers = {registers, raw.registers.size()};
  raw.stack = {stack, raw.stack.size()};
  own_words = std::move(words);
}

}  // namespace oprof
