#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

using ArmFlow = ScannedInstruction::Flow;

constexpr unsigned kArmSp = 31;
constexpr unsigned kArmFp = 29;
constexpr unsigned kArmLr = 30;

unsigned field(std::uint32_t word, unsigned low, unsigned bits) {
  return word >> low & ((1U << bits) - 1);
}

std::int64_t signed_field(std::uint32_t word, unsigned low, unsigned bits) {
  const std::int64_t sign = std::int64_t{1} << (bits - 1);
  return (field(word, low, bits) ^ sign) - sign;
}

bool describe_arm_control(std::uint32_t word, ScannedInstruction& out) {
  if ((word & 0x7c000000) == 0x14000000) {  // B, BL
    out.flow = field(word, 31, 1) != 0 ? ArmFlow::kCall : ArmFlow::kJump;
    out.target = 4 * signed_field(word, 0, 26);
  } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
    out.flow = ArmFlow::kBranch;  // B.cond, CBZ, CBNZ
    out.target = 4 * signed_field(word, 5, 19);
  } else if ((word & 0x7e000000) == 0x36000000) {  // TBZ, TBNZ
    out.flow = ArmFlow::kBranch;
    out.target = 4 * signed_field(word, 5, 14);
  } else if ((word & 0xfe000000) == 0xd6000000) {  // BR, BLR, RET, with or without a signature
    const unsigned kind = field(word, 21, 2);
    out.flow = kind == 1 ? ArmFlow::kCall : kind == 2 ? ArmFlow::kReturn : ArmFlow::kJump;
  } else if ((word & 0xffe00000) == 0xd4200000 || (word >> 16) == 0) {  // BRK, UDF
    out.flow = ArmFlow::kTrap;
  } else {
    return false;
  }
  return true;
}

void describe_arm_transfer(unsigned reg, bool load, std::int64_t offset, ScannedInstruction& out) {
  if (reg == kArmFp && load) out.restores_frame_pointer = true;
  if (reg == kArmLr && load) out.restores_link_register = true;
  if (reg == kArmFp && load) out.frame_pointer_slot = static_cast<std::int32_t>(offset);
  if (reg == kArmLr && load) out.link_register_slot = static_cast<std::int32_t>(offset);
  if (reg == kArmFp && !load) out.saves_frame_pointer = offset;
  if (reg == kArmLr && !load) out.saves_link_register = offset;
}

// Loads and stores at the stack pointer.
bool describe_arm_stack_access(std::uint32_t word, ScannedInstruction& out) {
  if (field(word, 5, 5) != kArmSp) return false;
  const bool vector = field(word, 26, 1) != 0;
  const bool load = field(word, 22, 1) != 0;
  const unsigned size = field(word, 30, 2);
  const bool pair = (word & 0x3a000000) == 0x28000000;
  std::int64_t amount = 0;
  unsigned indexing = 0;  // 1: the stack pointer moves after the access. 3: before it.
  if (pair) {
    amount = signed_field(word, 15, 7) * (vector ? 4 << size : size == 2 ? 8 : 4);
    indexing = field(word, 23, 2);
  } else if ((word & 0x3b200000) == 0x38000000) {
    amount = signed_field(word, 12, 9);
    indexing = field(word, 10, 2);
  } else if ((word & 0x3b000000) == 0x39000000) {
    amount = std::int64_t{field(word, 10, 12)} << size;
  } else {
    return false;
  }
  if (indexing % 2 == 1) out.stack_pointer = {ScannedInstruction::Write::kFromItself, amount};
  if (vector || size != (pair ? 2 : 3)) return true;
  const std::int64_t offset = indexing == 1 ? 0 : amount;
  describe_arm_transfer(field(word, 0, 5), load, offset, out);
  if (pair) describe_arm_transfer(field(word, 10, 5), load, offset + 8, out);
  return true;
}

void describe_arm_arithmetic(std::uint32_t word, ScannedInstruction& out) {
  using Write = ScannedInstruction::Write;
  const unsigned to = field(word, 0, 5);
  const unsigned from = field(word, 5, 5);
  if (to != kArmSp && to != kArmFp) return;
  ScannedInstruction::Change& change = to == kArmSp ? out.stack_pointer : out.frame_pointer;
  if ((word & 0xbf800000) == 0x91000000 && (from == kArmSp || from == kArmFp)) {  // ADD, SUB
    const std::int64_t amount = std::int64_t{field(word, 10, 12)} << (12 * field(word, 22, 1));
    change = {from == to ? Write::kFromItself : Write::kFromOther,
              field(word, 30, 1) != 0 ? -amount : amount};
    return;
  }
  // Register 31 is the stack pointer in only these; elsewhere it discards the result.
  const bool may_write_sp = (word & 0x3f800000) == 0x11000000 ||
                            (word & 0x3fe00000) == 0x0b200000 ||
                            (word & 0x7f800000) == 0x12000000 || (word & 0xffe0f800) == 0x04205000;
  const bool computes = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
  if (to == kArmSp ? may_write_sp : computes) change = {Write::kUnknown};
}

}  // namespace

std::optional<ScannedInstruction> decode_aarch64(Bytes code) {
  ByteReader in(code);
  const auto word = in.read<std::uint32_t>();
  if (!in.ok()) return std::nullopt;
  ScannedInstruction out{.length = 4};
  out.is_padding = word == 0xd503201f || word == 0;
  out.is_system_call = word == 0xd4000001;
  if ((word & 0x7fe0001f) == 0x52800008) out.call_number = field(word, 5, 16);  // MOVZ x8
  if (!describe_arm_control(word, out) && !describe_arm_stack_access(word, out)) {
    describe_arm_arithmetic(word, out);
  }
  return out;
}

}  // namespace oprof
