#include "report/analysis/line_frequencies.h"

#include <algorithm>
#include <set>
#include <vector>

#include "libop/cfi/instruction.h"
#include "libop/image/function_names.h"

namespace oprof {
namespace {

// The addresses of each one's instructions. From code that is not understood on, each sampled
// address is a block.
std::vector<std::vector<std::uint64_t>> basic_blocks(const FunctionWeights& function,
                                                     Binary& binary) {
  const std::uint64_t start = function.symbol->start;
  const Bytes code = binary.code(start, function.symbol->size);
  const Architecture* cpu = architecture_of(binary.file()->machine());
  std::vector<std::uint64_t> instructions;
  std::set<std::uint64_t> leaders;
  std::uint64_t at = start;
  while (cpu != nullptr && at - start < code.size()) {
    const auto instruction = decode_instruction(code.subspan(at - start), *cpu);
    if (!instruction) break;
    instructions.push_back(at);
    const bool goes_on = instruction->flow == ScannedInstruction::Flow::kNext ||
                         instruction->flow == ScannedInstruction::Flow::kCall;
    if (!goes_on && instruction->target) leaders.insert(at + *instruction->target);
    at += instruction->length;
    if (!goes_on) leaders.insert(at);
  }
  for (auto rest = function.weights.lower_bound(at); rest != function.weights.end(); ++rest) {
    instructions.push_back(rest->first);
    leaders.insert(rest->first);
  }
  std::vector<std::vector<std::uint64_t>> blocks;
  for (const std::uint64_t address : instructions) {
    if (blocks.empty() || leaders.contains(address)) blocks.emplace_back();
    blocks.back().push_back(address);
  }
  return blocks;
}

// A part is one bit if it is 0, and else 7 or 14 bits.
std::uint32_t take_llvm_part(std::uint32_t& parts) {
  const std::uint32_t bits = parts;
  const bool is_long = (bits & 0x40) != 0;
  parts >>= (bits & 1) != 0 ? 1 : is_long ? 14 : 7;
  if ((bits & 1) != 0) return 0;
  return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

// A copy that the compiler has made, such as "parse.part.0", counts for its original.
std::string name_for_compilers(const SourceFrame& frame, const std::string& symbol) {
  // Debug information for line tables alone has no mangled names.
  const bool lacks_mangling = symbol.starts_with("_Z") && !frame.function.starts_with("_Z");
  return lacks_mangling ? symbol.substr(0, symbol.find('.')) : std::string(frame.function);
}

}  // namespace

std::uint64_t LineFrequencies::total() const {
  std::uint64_t sum = 0;
  for (const auto& [line, frequency] : lines) sum += frequency;
  for (const auto& [call, callee] : inlined) sum += callee.total();
  return sum;
}

void add_line_frequencies(const FunctionWeights& function, Binary& binary, Discriminators kind,
                          std::map<std::string, LineFrequencies>& functions) {
  const Symbol& symbol = *function.symbol;
  // A line ran as often as its most frequent instruction, in each copy of the function.
  std::map<std::uint64_t*, std::uint64_t> highest;
  for (const std::vector<std::uint64_t>& block : basic_blocks(function, binary)) {
    std::uint64_t weight = 0;
    for (auto sample = function.weights.lower_bound(block.front());
         sample != function.weights.end() && sample->first <= block.back(); ++sample) {
      weight += sample->second;
    }
    const std::uint64_t frequency = (weight + block.size() - 1) / block.size();
    for (const std::uint64_t address : block) {
      const std::vector<SourceFrame> frames = binary.frames_at(address);
      if (frames.empty() || frames.back().function.empty()) continue;
      LineFrequencies* place = &functions[name_for_compilers(frames.back(), symbol.name)];
      if (address == symbol.start && !is_split_off(symbol.name)) place->entry += frequency;
      for (std::size_t at = frames.size(); at-- > 0 && frames[at].position.line != 0;) {
        std::uint32_t parts = frames[at].discriminator;
        const bool is_llvm = kind == Discriminators::kLlvm;
        const LineInFunction line{
            static_cast<std::uint16_t>(frames[at].position.line - frames[at].first_line),
            is_llvm ? take_llvm_part(parts) : parts};
        if (at == 0) {
          std::uint64_t& most = highest[&place->lines[line]];
          most = std::max(most, frequency * std::max(is_llvm ? take_llvm_part(parts) : 1, 1U));
        } else if (!frames[at - 1].function.empty()) {
          place = &place->inlined[{line, std::string(frames[at - 1].function)}];
        } else {
          break;
        }
      }
    }
  }
  for (const auto& [sum, frequency] : highest) *sum += frequency;
}

}  // namespace oprof
