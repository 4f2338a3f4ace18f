// Go's table gives each frame's size. It says nothing of the few routines that move the stack
// pointer to another stack, and taking it at its word there would find a caller among old bytes.
#include "daemon/parser/go_rules.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "libop/cfi/code_scanner.h"

namespace oprof {
namespace {

struct GoRole {
  std::string_view name;
  Rule::Kind kind = Rule::Kind::kCall;
};

// For all of the function.
constexpr std::array kGoCallRoles = {
    GoRole{"runtime.sigtramp", Rule::Kind::kCall},  // Go's own traces end here.
    GoRole{"runtime.asyncPreempt", Rule::Kind::kInjectedCall},
    GoRole{"runtime.sigpanic", Rule::Kind::kInjectedCall},
    GoRole{"runtime.goschedImpl", Rule::Kind::kGoScheduler},
    GoRole{"runtime.preemptPark", Rule::Kind::kGoScheduler},
};
// For the part of it that runs on the other stack.
constexpr std::array kGoSwitchRoles = {
    GoRole{"runtime.systemstack", Rule::Kind::kGoSystemStack},
    GoRole{"runtime.asmcgocall", Rule::Kind::kGoSystemStack},
    GoRole{"runtime.morestack", Rule::Kind::kGoMoreStack},
    GoRole{"runtime.cgocallback", Rule::Kind::kGoCallback},
    GoRole{"runtime.mcall", Rule::Kind::kOutermost},  // It gives the goroutine up.
};

template <typename Roles>
const GoRole* role_of(const GoFunction& function, const Roles& roles) {
  const auto found = std::ranges::find(roles, function.name, &GoRole::name);
  return found != roles.end() ? &*found : nullptr;
}

Rule go_frame_rule(std::int32_t size, Rule::Kind kind, const Architecture& cpu) {
  using Where = SavedRegister::Where;
  Rule rule{.kind = kind, .cfa_register = cpu.stack_pointer, .cfa_offset = size};
  if (cpu.has_link_register) {
    // There an injected call also moves the stack pointer and the link register.
    if (kind == Rule::Kind::kInjectedCall) return {.kind = Rule::Kind::kUnusable};
    rule.return_address = size != 0 ? SavedRegister{Where::kAtCfa, 0, -size}
                                    : SavedRegister{Where::kInRegister, cpu.return_address};
    return rule;
  }
  rule.cfa_offset += cpu.word_size;
  rule.return_address = {Where::kAtCfa, 0, -cpu.word_size};
  if (size != 0 && cpu.word_size == 8) rule.frame_pointer = {Where::kAtCfa, 0, -16};
  return rule;
}

void add_frame_sizes(const GoFunction& function, Rule::Kind kind, const Architecture& cpu,
                     std::vector<RuleRow>& rows) {
  GoValues sizes(function.frame_sizes, function.size, cpu.has_link_register ? 4 : 1);
  std::uint64_t offset = 0;
  for (; sizes.next() && sizes.value() >= 0 && sizes.value() < 1 << 30; offset = sizes.code().end) {
    rows.push_back({function.start + offset, go_frame_rule(sizes.value(), kind, cpu)});
  }
  if (offset < function.size)
    rows.push_back({function.start + offset, {.kind = Rule::Kind::kUnusable}});
}

// From the instruction after its first move of the stack pointer, to that after the last one
// before it returns. With only one, it never comes back.
AddressRange switched_part(const CodeBlock& code, const Architecture& cpu) {
  AddressRange part{code.range().end, code.range().end};
  std::uint64_t address = code.address;
  while (const std::optional<ScannedInstruction> step = code.decode(address, cpu)) {
    address += step->length;
    if (step->stack_pointer.write == ScannedInstruction::Write::kUnknown) {
      (address < part.start ? part.start : part.end) = address;
    }
    if (step->flow == ScannedInstruction::Flow::kReturn && address > part.start) break;
  }
  return part;
}

const Rule& rule_in(const std::vector<RuleRow>& rows, std::uint64_t address) {
  return std::ranges::upper_bound(rows, address, {}, &RuleRow::address)[-1].rule;
}

void scan_stack_switch(const GoFunction& function, const CodeBlock& code, const Architecture& cpu,
                       std::vector<RuleRow>& rows) {
  std::size_t budget = 8 * function.size;
  rows = scan_functions(code, {code.address}, cpu, budget);
  for (RuleRow& row : rows) {
    Rule::Kind& kind = row.rule.kind;
    if (kind == Rule::Kind::kUnknown) kind = Rule::Kind::kUnusable;
    if (kind == Rule::Kind::kInferred && row.rule.cfa_register != cpu.stack_pointer) {
      kind = Rule::Kind::kOtherStack;
    }
  }
  const GoRole* role = role_of(function, kGoSwitchRoles);
  const AddressRange part = switched_part(code, cpu);
  if (role == nullptr || part.start >= part.end) return;
  std::vector<RuleRow> by_table;
  add_frame_sizes(function, role->kind, cpu, by_table);
  const Rule resumed = rule_in(rows, part.end);
  std::erase_if(rows, [&](const RuleRow& row) {
    return part.start <= row.address && row.address <= part.end;
  });
  const auto place = std::ranges::upper_bound(rows, part.start, {}, &RuleRow::address);
  rows.insert(place, {{part.start, rule_in(by_table, part.start)}, {part.end, resumed}});
  if (part.end == code.range().end) rows.pop_back();
}

}  // namespace

void go_function_rules(const GoFunction& function, const CodeBlock& code, const Architecture& cpu,
                       std::vector<RuleRow>& rows) {
  rows.clear();
  const GoRole* role = role_of(function, kGoCallRoles);
  if (function.name.starts_with("runtime.sigreturn")) {
    // A handler returns to its first byte, and callers are looked up a byte early.
    rows.push_back({function.start - 1, {.kind = Rule::Kind::kSignalContext}});
  } else if (function.is_root && role == nullptr) {
    rows.push_back({function.start, {.kind = Rule::Kind::kOutermost}});
  } else if (function.sets_stack_pointer && !code.bytes.empty()) {
    scan_stack_switch(function, code, cpu, rows);
  } else {
    add_frame_sizes(function, role != nullptr ? role->kind : Rule::Kind::kCall, cpu, rows);
  }
}

}  // namespace oprof
