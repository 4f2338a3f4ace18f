#include "libop/cfi/clone_code.h"

namespace oprof {
namespace {

constexpr int kLongestCloneRun = 16;  // Instructions.

// Where the code ends, if it runs straight to a call.
std::optional<std::uint64_t> end_of_child(const CodeBlock& code, std::uint64_t address,
                                          const Architecture& cpu) {
  using Flow = ScannedInstruction::Flow;
  bool called = false;
  for (int count = 0; count < kLongestCloneRun; ++count) {
    const std::optional<ScannedInstruction> step = code.decode(address, cpu);
    if (!step || step->flow == Flow::kBranch || step->flow == Flow::kReturn) break;
    address += step->length;
    called = called || (step->flow == Flow::kCall && !step->target);
    if (!step->runs_on() || (step->flow == Flow::kCall && !called)) break;
  }
  return called ? std::optional(address) : std::nullopt;
}

}  // namespace

bool is_clone_number(std::int64_t call_number, const Architecture& cpu) {
  constexpr int kClone3 = 435;
  const int clone = cpu.has_link_register ? 220 : cpu.word_size == 8 ? 56 : 120;
  return call_number == clone || call_number == kClone3;
}

std::optional<CloneCode> find_clone_code(const CodeBlock& code, std::uint64_t address,
                                         const Architecture& cpu) {
  using Flow = ScannedInstruction::Flow;
  AddressRange shared{address, address};
  bool popped = false;
  for (int count = 0; count < kLongestCloneRun; ++count) {
    const std::optional<ScannedInstruction> step = code.decode(address, cpu);
    if (!step || !step->runs_on() || step->flow == Flow::kCall) break;
    const std::uint64_t target = address + static_cast<std::uint64_t>(step->target.value_or(0));
    address += step->length;
    if (!popped) shared.end = address;
    popped = popped || step->stack_pointer.write != ScannedInstruction::Write::kNone;
    if (step->flow != Flow::kBranch) continue;
    for (const std::uint64_t start : {target, address}) {
      if (const auto end = end_of_child(code, start, cpu)) return CloneCode{shared, {start, *end}};
    }
  }
  return std::nullopt;
}

}  // namespace oprof
