#include "daemon/recorder/shared_stacks.h"

#include <rapidcheck.h>

#include <bit>

#include "daemon/recorder/waiting_samples.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

constexpr std::uint64_t kStackTop = 0x7000'0040;

// Every register holds the stack pointer.
std::vector<std::uint64_t> registers_under(std::string_view stack) {
  std::vector<std::uint64_t> registers(std::popcount(user_register_mask()),
                                       kStackTop - stack.size());
  return registers;
}

Sample sample_of(std::string_view stack, const std::vector<std::uint64_t>& registers) {
  return {.raw = {.register_mask = user_register_mask(),
                  .registers = registers,
                  .stack = bytes_of(stack)}};
}

// Empty unless its pieces reach from its stack pointer up without a gap.
std::string stack_of(const Sample& sample) {
  std::string stack(text_of(sample.raw.stack));
  for (std::size_t index = 0;
       sample.raw.capture != nullptr && index < sample.capture->pieces.size(); ++index) {
    const Capture::StackPiece& piece = sample.capture->pieces[index];
    if (piece.address != stack_pointer(sample.raw.registers) + stack.size()) return {};
    stack += text_of(piece.bytes);
  }
  return stack;
}

TEST_CASE("shared stacks keep their own bytes, whichever of the others end first") {
  CHECK(rc::check([] {
    SharedStacks shared;
    std::string memory(40'000, 'x');
    std::vector<std::pair<Sample, std::string>> held;
    for (int count = 0; count < 12; ++count) {
      const auto place = [&] {
        return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, memory.size()));
      };
      for (int change = 0; change < 3; ++change) ++memory[place()];
      const std::string_view stack = std::string_view(memory).substr(place());
      const std::vector<std::uint64_t> registers = registers_under(stack);
      Sample sample = sample_of(stack, registers);
      sample.tid = *rc::gen::element(1U, 2U);
      if (*rc::gen::arbitrary<bool>()) {  // A short copy, and a whole one that overlaps it.
        sample.capture = std::make_unique<Capture>();
        sample.capture->pieces = {{registers[0], sample.raw.stack}};
        sample.raw.stack = sample.raw.stack.first(stack.size() / 3);
      }
      shared.share(sample);
      held.emplace_back(std::move(sample), stack);
      if (*rc::gen::arbitrary<bool>()) held.erase(held.begin());
    }
    shared.forget_threads();
    for (const auto& each : held) RC_ASSERT(stack_of(each.first) == each.second);
    held.clear();
    RC_ASSERT(shared.bytes() == 0U);
  }));
}

TEST_CASE("a second of deep stacks waits in the usual room, however often it is tried") {
  std::string stack(600'000, 'x');
  const std::vector<std::uint64_t> registers = registers_under(stack);
  WaitingSamples waiting(1);
  for (int count = 0; count < 1000; ++count) {
    ++stack[count];
    waiting.add(sample_of(stack, registers));
    if (count % 200 != 0) continue;
    for (Sample& sample : waiting.take()) waiting.add(std::move(sample));
  }
  const std::vector<Sample> kept = waiting.take();
  CHECK(std::ranges::count(kept, stack.size(), &Sample::stack_bytes) == 1000);
  CHECK(stack_of(kept.back()) == stack);
}

}  // namespace
}  // namespace oprof::test
