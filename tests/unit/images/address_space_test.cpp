#include "daemon/images/address_space.h"

#include <rapidcheck.h>

#include <array>
#include <catch2/catch.hpp>

#include "daemon/images/mapped_code.h"
#include "daemon/unwind/step.h"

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
