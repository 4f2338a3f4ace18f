#include "daemon/recorder/sample.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "daemon/rings/records.h"

namespace oprof {

namespace {

std::uint64_t sampled_register(std::span<const std::uint64_t> registers, unsigned bit) {
  const auto index = static_cast<std::size_t>(
      std::popcount(user_register_mask() & ((std::uint64_t{1} << bit) - 1)));
  return index < registers.size() ? registers[index] : 0;
}

}  // namespace

std::uint64_t program_counter(std::span<const std::uint64_t> registers) {
  return sampled_register(registers, kProgramCounterBit);
}

std::uint64_t stack_pointer(std::span<const std::uint64_t> registers) {
  return sampled_register(registers, kStackPointerBit);
}

std::size_t Sample::stack_bytes() const {
  return raw.stack.size() + (capture ? capture->stack_bytes() : 0);
}

void Sample::detach(bool keep_stack) {
  stack_was_dropped = !keep_stack && stack_bytes() != 0;
  if (!keep_stack) raw.stack = {};
  if (!keep_stack && capture) capture->pieces.clear();
  if (capture) capture->detach();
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
