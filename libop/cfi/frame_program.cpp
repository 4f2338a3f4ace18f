#include "libop/cfi/frame_program.h"

#include <algorithm>
#include <limits>

#include "libop/cfi/expression.h"

namespace oprof {
namespace {

enum class Cfa : std::uint8_t {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefine = 0x0c,
  kDefineRegister = 0x0d,
  kDefineOffset = 0x0e,
  kDefineExpression = 0x0f,
  kExpression = 0x10,
  kOffsetSigned = 0x11,
  kDefineSigned = 0x12,
  kDefineOffsetSigned = 0x13,
  kValueOffset = 0x14,
  kValueOffsetSigned = 0x15,
  kValueExpression = 0x16,
  kNegateSigningWithPc = 0x2c,
  kNegateSigning = 0x2d,
  kArgumentsSize = 0x2e,
  kNegativeOffset = 0x2f,
  // These three have their operand in the low six bits.
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

bool fits_offset(std::int64_t value) {
  return value >= std::numeric_limits<std::int32_t>::min() &&
         value <= std::numeric_limits<std::int32_t>::max();
}

class FrameProgram {
 public:
  FrameProgram(const Cie& cie, AddressRange code, const Architecture& cpu,
               std::vector<RuleRow>& rows)
      : cie_(cie), cpu_(cpu), rows_(rows), address_(code.start), end_(code.end) {}

  void run(Bytes program) {
    const bool started = execute(cie_.program);
    initial_ = state_;
    if (!started || !execute(program)) state_ = {};
    if (address_ < end_) emit();
  }

 private:
  using Where = SavedRegister::Where;

  struct State {
    Rule rule;
    bool register_usable = false;
    bool offset_usable = true;
    bool by_expression = false;
    bool outermost = false;
  };

  static std::vector<State>& empty_memory() {
    thread_local std::vector<State> states;  // Spares an allocation for most functions.
    states.clear();
    return states;
  }

  bool execute(Bytes program) {
    in_ = ByteReader(program);
    while (!in_.at_end() && address_ < end_) {
      const auto byte = in_.read<std::uint8_t>();
      const std::uint8_t operand = byte & 0x3f;
      switch (static_cast<Cfa>(byte & 0xc0)) {
        case Cfa::kAdvance:
          advance(operand);
          break;
        case Cfa::kOffset:
          set(operand, at_cfa(in_.uleb128()));
          break;
        case Cfa::kRestore:
          restore(operand);
          break;
        default:
          if (static_cast<Cfa>(byte) == Cfa::kDefineOffset) {  // Half of all operations.
            define_offset(static_cast<std::int64_t>(in_.uleb128()));
          } else if (static_cast<Cfa>(byte) != Cfa::kNop) {
            execute_extended(static_cast<Cfa>(byte));
          }
      }
    }
    return in_.ok();
  }

  void execute_extended(Cfa operation) {
    switch (operation) {
      case Cfa::kNegateSigning:  // Signatures are stripped from every return address.
      case Cfa::kNegateSigningWithPc:
        return;
      case Cfa::kArgumentsSize:
        in_.uleb128();
        return;
      case Cfa::kAdvance1:
        return advance(in_.read<std::uint8_t>());
      case Cfa::kAdvance2:
        return advance(in_.read<std::uint16_t>());
      case Cfa::kAdvance4:
        return advance(in_.read<std::uint32_t>());
      case Cfa::kRememberState:
        if (remembered_.size() >= kMostRemembered) return in_.fail();
        return remembered_.push_back(state_);
      case Cfa::kRestoreState:
        if (remembered_.empty()) return in_.fail();
        state_ = remembered_.back();
        return remembered_.pop_back();
      case Cfa::kDefine:
        define_register(in_.uleb128());
        return define_offset(static_cast<std::int64_t>(in_.uleb128()));
      case Cfa::kDefineSigned:
        define_register(in_.uleb128());
        return define_offset(scaled(signed_operand()));
      case Cfa::kDefineRegister:
        return define_register(in_.uleb128());
      case Cfa::kDefineOffsetSigned:
        return define_offset(scaled(signed_operand()));
      case Cfa::kDefineExpression:
        return define_expression(in_.take(in_.uleb128()));
      default:
        return describe_register(operation, in_.uleb128());
    }
  }

  void describe_register(Cfa operation, std::uint64_t reg) {
    switch (operation) {
      case Cfa::kOffsetExtended:
        return set(reg, at_cfa(in_.uleb128()));
      case Cfa::kOffsetSigned:
        return set(reg, at_cfa(signed_operand()));
      case Cfa::kNegativeOffset:
        return set(reg, at_cfa(0 - in_.uleb128()));
      case Cfa::kRestoreExtended:
        return restore(reg);
      case Cfa::kUndefined:
        set(reg, {Where::kLost});
        if (reg == cie_.return_register) state_.outermost = true;
        return;
      case Cfa::kSameValue:
        return set(reg, {});
      case Cfa::kRegister:
        return set(reg, by_register(Where::kInRegister, in_.uleb128(), 0));
      case Cfa::kExpression:
        return set(reg, at_expression(in_.take(in_.uleb128())));
      case Cfa::kValueOffset:
      case Cfa::kValueOffsetSigned:
        // Go spells out that the caller's stack pointer is the CFA.
        if (in_.uleb128() == 0 && reg == cpu_.stack_pointer) return set(reg, {});
        return set(reg, {Where::kLost});
      case Cfa::kValueExpression:
        in_.skip(in_.uleb128());
        return set(reg, {Where::kLost});
      default:
        return in_.fail();
    }
  }

  std::uint64_t signed_operand() { return static_cast<std::uint64_t>(in_.sleb128()); }

  // Unsigned, so that hostile operands wrap and do not overflow.
  [[nodiscard]] std::int64_t scaled(std::uint64_t factor) const {
    return static_cast<std::int64_t>(factor * static_cast<std::uint64_t>(cie_.data_alignment));
  }

  [[nodiscard]] SavedRegister at_cfa(std::uint64_t factor) const {
    return by_register(Where::kAtCfa, 0, scaled(factor));
  }

  static SavedRegister by_register(Where where, std::uint64_t reg, std::int64_t offset) {
    if (reg >= kRegisterCount || !fits_offset(offset)) return {Where::kLost};
    return {where, static_cast<std::uint16_t>(reg), static_cast<std::int32_t>(offset)};
  }

  static SavedRegister at_expression(Bytes expression) {
    ByteReader reader(expression);
    const std::uint64_t reg = reader.read<std::uint8_t>() - std::uint64_t{kFirstRegisterOperation};
    const std::int64_t offset = reader.sleb128();
    if (!reader.ok() || !reader.at_end()) return {Where::kLost};
    return by_register(Where::kAtRegister, reg, offset);
  }

  SavedRegister* slot(State& state, std::uint64_t reg) const {
    if (reg == cie_.return_register) return &state.rule.return_address;
    if (reg == cpu_.frame_pointer) return &state.rule.frame_pointer;
    if (reg == cpu_.base_pointer) return &state.rule.base_pointer;
    return reg == cpu_.stack_pointer ? &state.rule.stack_pointer : nullptr;
  }

  void set(std::uint64_t reg, SavedRegister saved) {
    if (SavedRegister* tracked = slot(state_, reg)) *tracked = saved;
    if (reg == cie_.return_register) state_.outermost = false;
  }

  void restore(std::uint64_t reg) {
    if (const SavedRegister* saved = slot(initial_, reg)) set(reg, *saved);
    if (reg == cie_.return_register) state_.outermost = initial_.outermost;
  }

  void define_register(std::uint64_t reg) {
    define_expression({});
    state_.by_expression = false;
    state_.register_usable = reg < kRegisterCount;
    state_.rule.cfa_register = static_cast<std::uint8_t>(reg);
  }

  void define_offset(std::int64_t offset) {
    state_.offset_usable = fits_offset(offset);
    state_.rule.cfa_offset = static_cast<std::int32_t>(offset);
  }

  void define_expression(Bytes expression) {
    Rule& rule = state_.rule;
    if (expression.size() > rule.expression.size()) expression = {};
    state_.by_expression = true;
    rule.expression = {};
    rule.expression_size = static_cast<std::uint8_t>(expression.size());
    std::ranges::copy(expression, rule.expression.begin());
  }

  void advance(std::uint64_t steps) {
    const std::uint64_t distance = steps * cie_.code_alignment;
    if (distance == 0) return;
    emit();
    address_ += std::min(distance, end_ - address_);
  }

  [[nodiscard]] Rule::Kind kind() const {
    if (state_.outermost) return Rule::Kind::kOutermost;
    const bool cfa_usable = state_.by_expression ? state_.rule.expression_size != 0
                                                 : state_.register_usable && state_.offset_usable;
    if (!cfa_usable) return Rule::Kind::kUnusable;
    if (cie_.signal_frame) return Rule::Kind::kInterrupted;
    // longjmp and setcontext, while they change stacks.
    if (state_.rule.stack_pointer.where != Where::kUnchanged) return Rule::Kind::kUnusable;
    return Rule::Kind::kCall;
  }

  void emit() {
    const Rule::Kind what = kind();
    if (what == Rule::Kind::kOutermost || what == Rule::Kind::kUnusable) {
      rows_.push_back({address_, {.kind = what}});
      return;
    }
    // Field by field: loading it whole just after a store to one field would stall the CPU.
    const Rule& now = state_.rule;
    RuleRow& row = rows_.emplace_back();
    row.address = address_;
    Rule& rule = row.rule;
    rule.kind = what;
    rule.cfa_register = now.cfa_register;
    rule.cfa_offset = now.cfa_offset;
    rule.return_address = now.return_address;
    rule.frame_pointer = now.frame_pointer;
    rule.base_pointer = now.base_pointer;
    rule.stack_pointer = now.stack_pointer;
    rule.expression_size = now.expression_size;
    if (now.expression_size != 0) rule.expression = now.expression;
    if (rule.return_address.where == Where::kUnchanged) {
      rule.return_address = cpu_.has_link_register
                                ? by_register(Where::kInRegister, cie_.return_register, 0)
                                : SavedRegister{Where::kLost};
    }
  }

  const Cie& cie_;
  const Architecture& cpu_;
  std::vector<RuleRow>& rows_;
  std::uint64_t address_;
  std::uint64_t end_;
  ByteReader in_;
  State state_;
  State initial_;
  static constexpr std::size_t kMostRemembered = 64;
  std::vector<State>& remembered_ = empty_memory();
};

}  // namespace

void run_frame_program(const Cie& cie, Bytes program, AddressRange code, const Architecture& cpu,
                       std::vector<RuleRow>& rows) {
  FrameProgram(cie, code, cpu, rows).run(program);
}

}  // namespace oprof
