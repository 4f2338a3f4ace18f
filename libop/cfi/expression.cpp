#include "libop/cfi/expression.h"

#include <array>

namespace oprof {
namespace {

enum class Op : std::uint8_t {
  kDereference = 0x06,
  kConstant1 = 0x08,
  kConstant1Signed = 0x09,
  kConstant2 = 0x0a,
  kConstant2Signed = 0x0b,
  kConstant4 = 0x0c,
  kConstant4Signed = 0x0d,
  kConstant = 0x10,
  kConstantSigned = 0x11,
  kAnd = 0x1a,
  kMinus = 0x1c,
  kMultiply = 0x1e,
  kOr = 0x21,
  kPlus = 0x22,
  kPlusConstant = 0x23,
  kShiftLeft = 0x24,
  kShiftRight = 0x25,
  kAtLeast = 0x2a,
};
constexpr std::uint8_t kFirstLiteralOperation = 0x30;

std::optional<std::int64_t> read_constant(std::uint8_t code, ByteReader& in) {
  if (code >= kFirstLiteralOperation && code < kFirstLiteralOperation + 32) {
    return code - kFirstLiteralOperation;
  }
  switch (static_cast<Op>(code)) {
    case Op::kConstant1:
      return in.read<std::uint8_t>();
    case Op::kConstant1Signed:
      return in.read<std::int8_t>();
    case Op::kConstant2:
      return in.read<std::uint16_t>();
    case Op::kConstant2Signed:
      return in.read<std::int16_t>();
    case Op::kConstant4:
      return in.read<std::uint32_t>();
    case Op::kConstant4Signed:
      return in.read<std::int32_t>();
    case Op::kConstant:
      return static_cast<std::int64_t>(in.uleb128());
    case Op::kConstantSigned:
      return in.sleb128();
    default:
      return std::nullopt;
  }
}

std::optional<std::uint64_t> combine(Op operation, std::uint64_t left, std::uint64_t right) {
  switch (operation) {
    case Op::kAnd:
      return left & right;
    case Op::kMinus:
      return left - right;
    case Op::kMultiply:
      return left * right;
    case Op::kOr:
      return left | right;
    case Op::kPlus:
      return left + right;
    case Op::kShiftLeft:
      return right < 64 ? left << right : 0;
    case Op::kShiftRight:
      return right < 64 ? left >> right : 0;
    case Op::kAtLeast:
      return static_cast<std::int64_t>(left) >= static_cast<std::int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

}  // namespace

Evaluation evaluate_expression(Bytes expression, const Registers& registers,
                               const StackCopy& stack) {
  std::array<std::uint64_t, 8> values{};
  std::size_t depth = 0;
  ByteReader in(expression);
  while (!in.at_end()) {
    const auto code = in.read<std::uint8_t>();
    const auto operation = static_cast<Op>(code);
    std::optional<std::uint64_t> result;
    if (code >= kFirstRegisterOperation && code < kFirstRegisterOperation + kRegisterCount) {
      result = registers.get(code - kFirstRegisterOperation);
      if (result) *result += static_cast<std::uint64_t>(in.sleb128());
    } else if (const auto constant = read_constant(code, in)) {
      result = static_cast<std::uint64_t>(*constant);
    } else if (operation == Op::kDereference && depth >= 1) {
      result = stack.word_at(values[--depth]);
      if (!result) return {.outside_copy = true};
    } else if (operation == Op::kPlusConstant && depth >= 1) {
      result = values[--depth] + in.uleb128();
    } else if (depth >= 2) {
      depth -= 2;
      result = combine(operation, values[depth], values[depth + 1]);
    }
    if (!result || depth == values.size()) return {};
    values[depth++] = *result;
  }
  if (!in.ok() || depth == 0) return {};
  return {values[depth - 1]};
}

void set_cfa_from_memory(Rule& rule, unsigned reg, std::int32_t offset, std::int32_t amount) {
  const auto put = [&](auto byte) {
    rule.expression[rule.expression_size++] = static_cast<std::byte>(byte);
  };
  const auto add = [&](std::int32_t number) {
    put(Op::kConstant4Signed);
    for (int shift = 0; shift < 32; shift += 8) put(number >> shift & 0xff);
    put(Op::kPlus);
  };
  put(kFirstRegisterOperation + reg);
  put(0);
  add(offset);
  put(Op::kDereference);
  add(amount);
}

}  // namespace oprof
