#include "daemon/binaries/address_space.h"

#include <linux/perf_event.h>
#include <rapidcheck.h>

#include <array>
#include <vector>

#include "daemon/binaries/mapped_code.h"
#include "daemon/unwind/step.h"
#include "tests/support/catch.h"
#include "tests/unit/images/observer.h"

namespace oprof::test {
namespace {

TEST_CASE("each address belongs to the last mapping over it, and copies do not change") {
  CHECK(rc::check([] {
    struct Byte {
      const MappedCode* code = nullptr;
      std::uint64_t offset = 0;
    };
    std::array<Byte, 64> truth{};
    AddressSpace space;
    for (int count = *rc::gen::inRange(1, 20); count > 0; --count) {
      const auto start = *rc::gen::inRange<std::uint64_t>(0, truth.size());
      const auto end = *rc::gen::inRange<std::uint64_t>(start + 1, truth.size() + 1);
      const Mapping mapping{start, end, 1000 * end, std::make_shared<MappedCode>()};
      mapping.code->may_be_generated = *rc::gen::arbitrary<bool>();
      const AddressSpace before = space;
      space.map(mapping);
      const Mapping* old = before.find(start);
      RC_ASSERT((old != nullptr ? old->code.get() : nullptr) == truth[start].code);
      for (std::uint64_t at = start; at < end; ++at) {
        truth[at] = {mapping.code.get(), mapping.file_offset + at - start};
      }
    }
    for (std::uint64_t at = 0; at < truth.size(); ++at) {
      const Mapping* found = space.find(at);
      RC_ASSERT((found != nullptr ? found->code.get() : nullptr) == truth[at].code);
      if (found != nullptr) RC_ASSERT(found->file_offset + at - found->start == truth[at].offset);
    }
  }));
}

TEST_CASE("every state of a process with 60,000 mappings can be held") {
  // Were each a copy of the last, they would take 100 GB.
  constexpr std::uint64_t kCount = 60'000;
  const auto start_of = [](std::uint64_t index) { return (kCount - index) * 0x2000; };
  std::vector<AddressSpace> states(kCount + 1);
  const auto code = std::make_shared<MappedCode>();
  for (std::uint64_t index = 0; index < kCount; ++index) {
    states[index + 1] = states[index];
    states[index + 1].map({start_of(index), start_of(index) + 0x1000, index, code});
  }
  std::uint64_t right = 0;
  for (std::uint64_t index = 0; index < kCount; ++index) {
    const Mapping* last = states[kCount].find(start_of(index));
    right += states[index].find(start_of(index)) == nullptr &&
             states[index + 1].find(start_of(index)) != nullptr && last != nullptr &&
             last->file_offset == index;
  }
  CHECK(right == kCount);
  CHECK(states[kCount].highest_address() == start_of(0) + 0xfff);
}

TEST_CASE("on aarch64, a signed return address loses its signature") {
  constexpr std::uint64_t kCode = 0xffff80000000;
  constexpr std::uint64_t kStack = 0xffffe0000000;
  Observer observer({.offline = true, .machine = kAarch64.machine});
  observer.map({.pid = 0x7ffffff0, .start = kCode, .length = 0x1000, .path = "//anon"});
  const std::array<std::uint64_t, 3> fp_sp_pc = {kStack, kStack, kCode};
  const std::array<std::uint64_t, 2> record = {0, (kCode + 0x104) | std::uint64_t{0x5a} << 48};
  const Frames found = observer.resolve({.pid = 0x7ffffff0,
                                         .ip = kCode,
                                         .stack_depth = 10,
                                         .register_abi = PERF_SAMPLE_REGS_ABI_64,
                                         .register_mask = std::uint64_t{0b1101} << 29,
                                         .registers = fp_sp_pc,
                                         .stack = std::as_bytes(std::span(record))});
  REQUIRE(found.frames.size() == 2);
  CHECK(found.frames[1].address == kCode + 0x103);
}

TEST_CASE("on aarch64, a rule picks up where a frame pointer left off") {
  // Generated code at sp, called by a function whose 48-byte frame starts with its record.
  const std::array<std::uint64_t, 10> words = {0x1020, 0xaaa0, 0, 0, 0x2000, 0xbbb0};
  const StackCopy stack{std::as_bytes(std::span(words)), 0x1000, 8};
  FrameState state{.cpu = &kAarch64};
  state.registers.set(kAarch64.stack_pointer, 0x1000);
  state.registers.set(kAarch64.frame_pointer, 0x1000);
  REQUIRE_FALSE(step_by_frame_pointer(stack, state));
  CHECK(state.pc == 0xaaa0);

  const Rule rule{.kind = Rule::Kind::kCall,
                  .cfa_register = kAarch64.stack_pointer,
                  .cfa_offset = 48,
                  .return_address = {SavedRegister::Where::kAtCfa, 0, -40},
                  .frame_pointer = {SavedRegister::Where::kAtCfa, 0, -48}};
  REQUIRE_FALSE(step_by_rule(rule, stack, state));
  CHECK(state.pc == 0xbbb0);
  CHECK(state.registers.get(kAarch64.stack_pointer) == 0x1050U);
  CHECK(step_by_rule(rule, stack, state) == StackEnd::kCopyEnded);
}

}  // namespace
}  // namespace oprof::test
