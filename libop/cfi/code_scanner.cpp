#include "libop/cfi/code_scanner.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string_view>

#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

// Where a function's frame is, before one of its instructions. Distances are down from the CFA.
struct FrameShape {
  std::optional<std::int64_t> stack_pointer;
  std::optional<std::int64_t> frame_pointer;
  SavedRegister callers_frame_pointer;
  SavedRegister return_address;

  bool operator==(const FrameShape&) const = default;

  static SavedRegister stored_at(std::int64_t distance) {
    return {SavedRegister::Where::kAtCfa, 0, static_cast<std::int32_t>(-distance)};
  }
  static SavedRegister link_register(const Architecture& cpu) {
    return {SavedRegister::Where::kInRegister, cpu.return_address};
  }
  static FrameShape at_entry(const Architecture& cpu) {
    if (cpu.has_link_register) return {.stack_pointer = 0, .return_address = link_register(cpu)};
    return {.stack_pointer = cpu.word_size, .return_address = stored_at(cpu.word_size)};
  }

  static std::optional<std::int64_t> changed(ScannedInstruction::Change change,
                                             std::optional<std::int64_t> itself,
                                             std::optional<std::int64_t> other) {
    if (change.write == ScannedInstruction::Write::kNone) return itself;
    const auto from = change.write == ScannedInstruction::Write::kFromItself ? itself : other;
    if (change.write == ScannedInstruction::Write::kUnknown || !from) return std::nullopt;
    const std::int64_t distance = *from - change.amount;
    if (std::abs(distance) >= 1 << 30) return std::nullopt;
    return distance;
  }

  [[nodiscard]] FrameShape after(const ScannedInstruction& step, const Architecture& cpu) const {
    using Where = SavedRegister::Where;
    FrameShape next = *this;
    next.stack_pointer = changed(step.stack_pointer, stack_pointer, frame_pointer);
    next.frame_pointer = changed(step.frame_pointer, frame_pointer, stack_pointer);
    if (callers_frame_pointer.where == Where::kUnchanged) {
      if (step.saves_frame_pointer && stack_pointer) {
        next.callers_frame_pointer = stored_at(*stack_pointer - *step.saves_frame_pointer);
      } else if (step.frame_pointer.write != ScannedInstruction::Write::kNone) {
        next.callers_frame_pointer = {Where::kLost};
      }
    }
    if (step.restores_frame_pointer) next.frame_pointer = std::nullopt;
    // Until its slot is popped, that still holds the value, whatever was loaded from elsewhere.
    if (next.callers_frame_pointer.where == Where::kAtCfa && next.stack_pointer &&
        *next.stack_pointer < -next.callers_frame_pointer.offset) {
      next.callers_frame_pointer = {};
    }
    if (step.restores_link_register) next.return_address = link_register(cpu);
    if (return_address.where == Where::kInRegister) {
      if (step.saves_link_register && stack_pointer) {
        next.return_address = stored_at(*stack_pointer - *step.saves_link_register);
      } else if (step.flow == ScannedInstruction::Flow::kCall) {
        next.return_address = {Where::kLost};
      }
    }
    return next;
  }

  // The frame pointer points at the caller's, which is the convention.
  [[nodiscard]] bool is_chained() const {
    return frame_pointer && callers_frame_pointer == stored_at(*frame_pointer);
  }

  [[nodiscard]] Rule rule(const Architecture& cpu) const {
    const bool chained = is_chained();
    const std::optional<std::int64_t> distance = chained ? frame_pointer : stack_pointer;
    if (!distance || *distance < 0) return {.kind = Rule::Kind::kUnusable};
    return {.kind = Rule::Kind::kInferred,
            .cfa_register = chained ? cpu.frame_pointer : cpu.stack_pointer,
            .cfa_offset = static_cast<std::int32_t>(*distance),
            .return_address = return_address,
            .frame_pointer = callers_frame_pointer,
            .base_pointer = {SavedRegister::Where::kLost}};
  }
};

class FunctionScanner {
 public:
  FunctionScanner(const CodeBlock& code, const Architecture& cpu, std::size_t& budget)
      : code_(code), cpu_(cpu), budget_(budget), done_(code.bytes.size()), entry_(done_) {}

  std::vector<RuleRow> scan(const std::vector<std::uint64_t>& entries) {
    for (const std::uint64_t entry : entries) add_entry(entry);
    add_call_targets();
    scan_entries();
    add_prologues();
    scan_entries();
    return rows();
  }

 private:
  using Flow = ScannedInstruction::Flow;
  struct Visit {
    FrameShape shape;
    std::uint8_t length = 0;
  };
  struct Run {
    AddressRange code;
    Rule rule;
  };

  void add_entry(std::uint64_t address) {
    if (!code_.range().holds(address) || entry_[address - code_.address]) return;
    entry_[address - code_.address] = true;
    entries_.push_back(address);
  }

  // Knowing them first keeps a call that never returns from running on into the next function.
  // Bytes that only look like a call seldom point at an aligned address in the same block.
  void add_call_targets() {
    const std::size_t stride = cpu_.has_link_register ? 4 : 1;
    for (std::size_t at = 0; at < std::min(code_.bytes.size(), budget_ * 4); at += stride) {
      if (!cpu_.has_link_register && code_.bytes[at] != std::byte{0xe8}) continue;
      const auto step = decode_instruction(code_.bytes.subspan(at), cpu_);
      if (!step || step->flow != Flow::kCall || !step->target) continue;
      const std::uint64_t target = code_.address + at + static_cast<std::uint64_t>(*step->target);
      if (cpu_.has_link_register || target % 16 == 0) add_entry(target);
    }
  }

  // PUSH BP, MOV BP,SP starts from the same shape as an entry, even within a function.
  void add_prologues() {
    if (cpu_.has_link_register) return;
    const std::string_view prologue = cpu_.word_size == 8 ? "\x55\x48\x89\xe5" : "\x55\x89\xe5";
    const std::string_view text = text_of(code_.bytes);
    for (auto at = text.find(prologue); at != text.npos; at = text.find(prologue, at + 1)) {
      keeps_frame_pointers_ = true;
      if (!done_[at]) add_entry(code_.address + at);
    }
  }

  void scan_entries() {
    while (!entries_.empty() && budget_ > 0) {
      const std::uint64_t entry = entries_.back();
      entries_.pop_back();
      visits_.clear();
      callees_.clear();
      const bool consistent = follow(entry);
      if (consistent) {
        for (const std::uint64_t callee : callees_) add_entry(callee);
      }
      keep_visits(consistent);
    }
  }

  // False if the code contradicts itself, as it does if `entry` is not where a function starts.
  bool follow(std::uint64_t entry) {
    paths_ = {{entry, FrameShape::at_entry(cpu_)}};
    after_calls_.clear();
    while (!paths_.empty() || !after_calls_.empty()) {
      // A call may never return, so what follows one is believed last.
      const bool after_call = paths_.empty();
      auto& from = after_call ? after_calls_ : paths_;
      auto [address, shape] = from.back();
      from.pop_back();
      if (!code_.range().holds(address) || done_[address - code_.address]) continue;
      if (address != entry && entry_[address - code_.address]) continue;
      if (const auto seen = visits_.find(address); seen != visits_.end()) {
        if (!after_call && !agree(seen->second.shape, shape)) return false;
        continue;
      }
      if (!visit(address, shape)) return false;
    }
    return true;
  }

  static bool agree(const FrameShape& a, const FrameShape& b) {
    return a == b || (a.is_chained() && b.is_chained() && a.frame_pointer == b.frame_pointer);
  }

  bool visit(std::uint64_t address, const FrameShape& shape) {
    const std::optional<ScannedInstruction> step = decode_instruction(code_.from(address), cpu_);
    if (!step || budget_ == 0) return false;
    --budget_;
    // The next function's prologue, so the call before it never returns.
    if (step->saves_frame_pointer && step->stack_pointer.amount < 0 && shape.is_chained())
      return true;
    visits_[address] = {shape, step->length};
    const FrameShape next = shape.after(*step, cpu_);
    const std::uint64_t target = address + static_cast<std::uint64_t>(step->target.value_or(0));
    if (step->flow == Flow::kReturn) {
      return !shape.stack_pointer ||
             shape.stack_pointer == FrameShape::at_entry(cpu_).stack_pointer;
    }
    if (step->flow == Flow::kCall) {
      if (step->target) callees_.push_back(target);
      after_calls_.emplace_back(address + step->length, next);
      return true;
    }
    if (step->target) paths_.emplace_back(target, next);
    if (step->flow == Flow::kNext || step->flow == Flow::kBranch) {
      paths_.emplace_back(address + step->length, next);
    }
    return true;
  }

  void keep_visits(bool consistent) {
    const bool chained = std::ranges::any_of(
        visits_, [](const auto& visit) { return visit.second.shape.is_chained(); });
    keeps_frame_pointers_ |= chained;
    if (!consistent && chained) return;
    for (const auto& [address, visit] : visits_) {
      const Rule rule = consistent ? visit.shape.rule(cpu_) : Rule{.kind = Rule::Kind::kUnusable};
      done_[address - code_.address] = true;
      if (!runs_.empty() && runs_.back().code.end == address && runs_.back().rule == rule) {
        runs_.back().code.end += visit.length;
      } else {
        runs_.push_back({{address, address + visit.length}, rule});
      }
    }
  }

  std::vector<RuleRow> rows() {
    const bool worth_trying = keeps_frame_pointers_ || cpu_.has_link_register;
    const Rule unreached{.kind = worth_trying ? Rule::Kind::kUnknown : Rule::Kind::kUnusable};
    std::ranges::sort(runs_, {}, [](const Run& run) { return run.code.start; });
    std::vector<RuleRow> rows;
    std::uint64_t covered = code_.address;
    for (const Run& run : runs_) {
      if (run.code.start < covered) continue;
      if (run.code.start > covered) rows.push_back({covered, unreached});
      rows.push_back({run.code.start, run.rule});
      covered = run.code.end;
    }
    if (covered < code_.range().end) rows.push_back({covered, unreached});
    return rows;
  }

  const CodeBlock& code_;
  const Architecture& cpu_;
  std::size_t& budget_;
  std::vector<bool> done_;  // Both by offset in the block.
  std::vector<bool> entry_;
  std::vector<std::uint64_t> entries_;
  std::vector<Run> runs_;
  bool keeps_frame_pointers_ = false;
  // Of the function being followed.
  std::map<std::uint64_t, Visit> visits_;
  std::vector<std::pair<std::uint64_t, FrameShape>> paths_;
  std::vector<std::pair<std::uint64_t, FrameShape>> after_calls_;
  std::vector<std::uint64_t> callees_;
};

}  // namespace

std::vector<RuleRow> scan_functions(const CodeBlock& code,
                                    const std::vector<std::uint64_t>& entries,
                                    const Architecture& cpu, std::size_t& budget) {
  return FunctionScanner(code, cpu, budget).scan(entries);
}

std::vector<RuleRow> scan_stubs(const CodeBlock& code, bool lazy, const Architecture& cpu) {
  const FrameShape at_entry = FrameShape::at_entry(cpu);
  FrameShape shape = at_entry;
  // A stub pushes its number and then jumps to the header. mold's pass it in a register.
  const bool pushed_by_header = text_of(code.bytes).starts_with("\xf3\x0f\x1e\xfa\x41\x53");
  if (lazy && !cpu.has_link_register && !pushed_by_header) shape.stack_pointer = 2 * cpu.word_size;

  std::vector<RuleRow> rows;
  for (std::uint64_t address = code.address; code.range().holds(address);) {
    const std::optional<ScannedInstruction> step = decode_instruction(code.from(address), cpu);
    const Rule rule = step ? shape.rule(cpu) : Rule{.kind = Rule::Kind::kUnusable};
    if (rows.empty() || rows.back().rule != rule) rows.push_back({address, rule});
    if (!step) break;
    shape = step->flow == ScannedInstruction::Flow::kJump ? at_entry : shape.after(*step, cpu);
    address += step->length;
  }
  return rows;
}

std::size_t straight_run(Bytes code, const Architecture& cpu) {
  using Flow = ScannedInstruction::Flow;
  std::size_t size = 0;
  while (const auto step = decode_instruction(code.subspan(size), cpu)) {
    size += step->length;
    if (step->flow == Flow::kJump || step->flow == Flow::kReturn || step->flow == Flow::kTrap)
      break;
  }
  return size;
}

}  // namespace oprof
