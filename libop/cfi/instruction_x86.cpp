#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

// What follows each opcode, sixteen to a line:
//   .  nothing      m  ModRM           b  a byte     z  16 or 32 bits    v  16, 32 or 64 bits
//   w  16 bits      B  ModRM, a byte   Z  ModRM, z   a  an address       x  not understood
//   t  ModRM, and an operand if it is TEST           p  it is a prefix
constexpr std::string_view kOneByteOperands =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "................"
    "................"
    "xxxmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xx.bxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbbbbbzzxb...."
    "pxpp..tt......mm";
constexpr std::string_view kTwoByteOperands =
    "mmmmx.xxxxx.xmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.x..xxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mBmxxxxxmBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";

class X86Decoder {
 public:
  X86Decoder(Bytes code, bool is_64_bit)
      : in_(code.first(std::min<std::size_t>(code.size(), 15))), word_(is_64_bit ? 8 : 4) {}

  std::optional<ScannedInstruction> decode() {
    read_opcode();
    read_operands();
    if (!in_.ok()) return std::nullopt;
    out_.length = static_cast<std::uint8_t>(in_.position());
    if (map_ == 0) {
      describe_control();
      describe_stack_use();
      describe_implied_writes();
      describe_padding();
    } else {
      describe_escaped();
    }
    return out_;
  }

 private:
  using Flow = ScannedInstruction::Flow;
  using Write = ScannedInstruction::Write;
  using Transfer = ScannedInstruction::Transfer;
  static constexpr int kAx = 0;
  static constexpr int kCx = 1;
  static constexpr int kDx = 2;
  static constexpr int kSp = 4;
  static constexpr int kFp = 5;
  static constexpr int kSi = 6;
  static constexpr int kDi = 7;
  static constexpr int kR11 = 11;
  static constexpr int kNoRegister = -1;

  std::uint8_t next() { return in_.read<std::uint8_t>(); }

  void read_opcode() {
    for (opcode_ = next(); kOneByteOperands[opcode_] == 'p'; opcode_ = next()) {
      if (opcode_ == 0x66) short_operand_ = true;
      if ((opcode_ | 1) == 0xf3) repeats_ = true;
      if (opcode_ == 0x67 && word_ == 4) in_.fail();  // 16-bit addressing.
    }
    if (word_ == 8 && (opcode_ & 0xf0) == 0x40) {
      rex_ = opcode_;
      opcode_ = next();
    }
    if (opcode_ == 0x0f) {
      opcode_ = next();
      map_ = opcode_ == 0x38 ? 2 : opcode_ == 0x3a ? 3 : 1;
      if (map_ != 1) opcode_ = next();
    } else if (opcode_ == 0xc4 || opcode_ == 0xc5 || opcode_ == 0x62) {
      read_vector_prefix();
    }
  }

  void read_vector_prefix() {
    const std::uint8_t first = next();
    vector_ = true;
    map_ = opcode_ == 0xc5 ? 1 : first & 7;
    if (map_ < 1 || map_ > 3) in_.fail();
    if ((first & 0x80) == 0) rex_ |= 4;
    if (opcode_ != 0xc5 && (first & 0x20) == 0) rex_ |= 1;
    const std::uint8_t last = opcode_ == 0xc5 ? first : next();
    vector_operand_ = ~last >> 3 & (word_ == 8 ? 15 : 7);
    repeats_ = (last & 2) != 0;
    if (opcode_ == 0x62) in_.skip(1);
    opcode_ = next();
  }

  void read_operands() {
    char form = map_ == 0   ? kOneByteOperands[opcode_]
                : map_ == 1 ? kTwoByteOperands[opcode_]
                : map_ == 2 ? 'm'
                            : 'B';
    if (std::string_view("mBZt").find(form) != std::string_view::npos) read_modrm();
    if (form == 't') form = (reg_ & 7) > 1 ? '.' : opcode_ == 0xf6 ? 'b' : 'z';
    if (form == 'v') form = (rex_ & 8) != 0 ? 'a' : 'z';
    if (form == 'z' || form == 'Z') form = short_operand_ && (rex_ & 8) == 0 ? 'w' : 'z';
    if (form == 'b' || form == 'B') immediate_ = read_signed_byte();
    if (form == 'w') immediate_ = in_.read<std::int16_t>();
    if (form == 'z') immediate_ = in_.read<std::int32_t>();
    if (form == 'a') in_.skip(word_);
    if (form == 'x' || form == 'p') in_.fail();
  }

  std::int64_t read_signed_byte() { return (next() ^ 0x80) - 0x80; }

  void read_modrm() {
    const std::uint8_t modrm = next();
    const int mode = modrm >> 6;
    int rm = modrm & 7;
    reg_ = (modrm >> 3 & 7) | (rex_ & 4) << 1;
    if (mode == 3) {
      rm_ = rm | (rex_ & 1) << 3;
      return;
    }
    if (rm == 4) {
      const std::uint8_t sib = next();
      indexed_ = (sib >> 3 & 7) != 4 || (rex_ & 2) != 0;
      rm = sib & 7;
    }
    const bool absolute = mode == 0 && rm == 5;
    if (mode == 1) displacement_ = read_signed_byte();
    if (mode == 2 || absolute) displacement_ = in_.read<std::int32_t>();
    if (!indexed_ && !absolute) base_ = rm | (rex_ & 1) << 3;
  }

  void go(Flow flow) {
    out_.flow = flow;
    out_.target = out_.length + immediate_;
  }

  void describe_control() {
    const int group = reg_ & 7;
    if ((opcode_ & 0xf0) == 0x70 || (opcode_ & 0xfc) == 0xe0) go(Flow::kBranch);
    if (opcode_ == 0xe9 || opcode_ == 0xeb) go(Flow::kJump);
    if (opcode_ == 0xe8 && immediate_ != 0) go(Flow::kCall);
    if (opcode_ == 0xff && group == 2) out_.flow = Flow::kCall;
    if (opcode_ == 0xff && (group == 4 || group == 5)) out_.flow = Flow::kJump;
    out_.jumps_by_pointer = opcode_ == 0xff && group == 4 && rm_ == kNoRegister && !indexed_;
    if (opcode_ == 0xc2 || opcode_ == 0xc3) out_.flow = Flow::kReturn;
    if (opcode_ == 0xcc || opcode_ == 0xf4) out_.flow = Flow::kTrap;
    out_.is_system_call = opcode_ == 0xcd && immediate_ == -0x80;
    const bool sets_ax = opcode_ == 0xc7 ? rm_ == kAx : (opcode_ | 8) == 0xb8 && (rex_ & 1) == 0;
    if (sets_ax) out_.call_number = immediate_;
  }

  // For i386, the GNU assembler pads with "lea 0(%esi), %esi".
  void describe_padding() {
    out_.is_padding = (opcode_ == 0x90 && rex_ == 0) || opcode_ == 0xcc ||
                      (opcode_ == 0x8d && reg_ == kSi && base_ == kSi && displacement_ == 0);
  }

  [[nodiscard]] int register_in_opcode() const { return (opcode_ & 7) | (rex_ & 1) << 3; }
  [[nodiscard]] bool full_width() const { return word_ == 8 ? (rex_ & 8) != 0 : !short_operand_; }

  void describe_stack_use() {
    const int group = reg_ & 7;
    const bool pushes_register = (opcode_ & 0xf8) == 0x50;
    const bool pops_register = (opcode_ & 0xf8) == 0x58;
    if (pushes_register || opcode_ == 0x68 || opcode_ == 0x6a || opcode_ == 0x9c ||
        (opcode_ == 0xff && group == 6) || (opcode_ == 0xe8 && immediate_ == 0)) {
      out_.stack_pointer = {Write::kFromItself, -word_};
      if (pushes_register && register_in_opcode() == kFp) out_.saves_frame_pointer = -word_;
      if (pushes_register) transfer(Transfer::Kind::kStore, register_in_opcode(), kSp, -word_);
    } else if (pops_register || opcode_ == 0x8f || opcode_ == 0x9d) {
      out_.stack_pointer = {Write::kFromItself, word_};
      out_.restores_frame_pointer = pops_register && register_in_opcode() == kFp;
      if (pops_register && !out_.restores_frame_pointer) overwrite(register_in_opcode());
      if (pops_register) transfer(Transfer::Kind::kLoad, register_in_opcode(), kSp, 0);
    } else if (opcode_ == 0xc9) {  // LEAVE
      out_.stack_pointer = {Write::kFromOther, word_};
      out_.restores_frame_pointer = true;
    } else if (!full_width() || !describe_move(group)) {
      describe_other_write(group);
      describe_byte_write(group);
    }
  }

  bool describe_move(int group) {
    if (opcode_ == 0x89) transfer(Transfer::Kind::kStore, reg_, base_, displacement_);
    if (opcode_ == 0x8b) transfer(Transfer::Kind::kLoad, reg_, base_, displacement_);
    if (opcode_ == 0x89 && reg_ == kFp && base_ == kSp) {
      out_.saves_frame_pointer = displacement_;
    } else if (opcode_ == 0x8b && reg_ == kFp && base_ == kSp) {
      out_.restores_frame_pointer = true;
      out_.frame_pointer_slot = static_cast<std::int32_t>(displacement_);
    } else if (opcode_ == 0x89) {
      assign(rm_, reg_, 0);
    } else if (opcode_ == 0x8b) {
      assign(reg_, rm_, 0);
    } else if (opcode_ == 0x8d) {
      assign(reg_, base_, displacement_);
    } else if ((opcode_ == 0x81 || opcode_ == 0x83) && (group == 0 || group == 5)) {
      assign(rm_, rm_, group == 0 ? immediate_ : -immediate_);
    } else {
      return false;
    }
    return true;
  }

  void describe_other_write(int group) {
    const bool arithmetic = opcode_ < 0x38;  // All but CMP.
    if ((arithmetic && (opcode_ & 7) == 1) || opcode_ == 0x89 || opcode_ == 0x87 ||
        opcode_ == 0xc1 || opcode_ == 0xc7 || opcode_ == 0xd1 || opcode_ == 0xd3 ||
        ((opcode_ == 0x81 || opcode_ == 0x83) && group != 7) ||
        (opcode_ == 0xf7 && (group == 2 || group == 3)) || (opcode_ == 0xff && group < 2)) {
      overwrite(rm_);
    }
    if ((arithmetic && (opcode_ & 7) == 3) || opcode_ == 0x8b || opcode_ == 0x8d ||
        opcode_ == 0x87 || opcode_ == 0x63 || opcode_ == 0x69 || opcode_ == 0x6b) {
      overwrite(reg_);
    }
    if ((opcode_ & 0xf8) == 0xb8 || (opcode_ & 0xf0) == 0x40 ||
        ((opcode_ & 0xf8) == 0x90 && register_in_opcode() != kAx)) {
      overwrite(register_in_opcode());
    }
  }

  // GCC aligns the stack by clearing its lowest byte. Without REX, those numbers mean AH and CH.
  void describe_byte_write(int group) {
    const auto write = [&](int reg) { overwrite(rex_ == 0 && reg > 0 ? reg & 3 : reg); };
    const bool arithmetic = opcode_ < 0x38;
    if ((opcode_ & 0xf8) == 0xb0) write(register_in_opcode());
    if ((opcode_ == 0x80 && group != 7) || (arithmetic && (opcode_ & 7) == 0) || opcode_ == 0x88 ||
        opcode_ == 0xc0 || opcode_ == 0xc6 || opcode_ == 0xd0 || opcode_ == 0xd2 ||
        opcode_ == 0xfe) {
      write(rm_);
    }
    if ((arithmetic && (opcode_ & 7) == 2) || opcode_ == 0x8a) write(reg_);
  }

  // Of registers that the instruction does not name.
  void describe_implied_writes() {
    const bool multiplies = (opcode_ | 1) == 0xf7 && (reg_ & 7) >= 4;
    const bool is_string = opcode_ >= 0xa4 && opcode_ <= 0xaf && (opcode_ | 1) != 0xa9;
    if (multiplies || is_string || (opcode_ < 0x38 && (opcode_ & 6) == 4) || opcode_ == 0xcd ||
        (opcode_ > 0x90 && opcode_ <= 0x98) || (opcode_ | 1) == 0xa1) {
      overwrite(kAx);
    }
    if (multiplies || opcode_ == 0x99) overwrite(kDx);
    if (is_string || (opcode_ & 0xfc) == 0xe0) overwrite(kCx);
    if (is_string) overwrite({kSi, kDi});
  }

  void describe_escaped() {
    if (map_ == 1) describe_two_byte();
    // MOVBE, CRC32, ADCX and the bit manipulations; some of those write their vector operand.
    if (map_ == 2 && opcode_ >= 0xf0) {
      if (opcode_ != 0xf3) overwrite(reg_);
      if (opcode_ == 0xf3 || opcode_ == 0xf6) overwrite(vector_operand_);
    }
    if (map_ == 3 && opcode_ == 0xf0) overwrite(reg_);          // RORX
    if (map_ == 3 && (opcode_ & 0xfc) == 0x14) overwrite(rm_);  // PEXTR
    if (map_ == 3 && (opcode_ & 0xfd) == 0x61) overwrite(kCx);  // PCMPESTRI, PCMPISTRI
  }

  void describe_two_byte() {
    // From a vector register: MOVMSK, PEXTRW, PMOVMSKB, a conversion, MOVD.
    if (opcode_ == 0x50 || opcode_ == 0xc5 || opcode_ == 0xd7 || (vector_ && opcode_ == 0x93) ||
        ((opcode_ | 1) == 0x2d && repeats_)) {
      overwrite(reg_);
    }
    if (opcode_ == 0x7e && !repeats_) overwrite(rm_);
    if (vector_) return;
    if ((opcode_ & 0xf0) == 0x80) go(Flow::kBranch);
    if (opcode_ == 0x0b) out_.flow = Flow::kTrap;
    out_.is_padding = opcode_ == 0x1f;
    out_.is_system_call = opcode_ == 0x05;
    if (out_.is_system_call) overwrite({kAx, kCx, kR11});
    if (opcode_ == 0xa2 || opcode_ == 0x31 || opcode_ == 0x01)
      overwrite({0, 1, 2, 3});  // CPUID ...
    // CMOV, IMUL, MOVZX, MOVSX, POPCNT, BSF and BSR.
    if ((opcode_ & 0xf0) == 0x40 || opcode_ == 0xaf || (opcode_ & 0xf6) == 0xb6 ||
        opcode_ == 0xb8 || (opcode_ | 1) == 0xbd) {
      overwrite(reg_);
    }
    if ((opcode_ & 0xf6) == 0xa4) overwrite(rm_);                                    // SHLD, SHRD
    if ((opcode_ & 0xf0) == 0x90 && rm_ >= 0) overwrite(rex_ == 0 ? rm_ & 3 : rm_);  // SETcc
    if ((opcode_ & 0xf8) == 0xc8) overwrite(register_in_opcode());                   // BSWAP
    if ((opcode_ | 1) == 0xb1) overwrite({kAx, rm_});                                // CMPXCHG
    if (opcode_ == 0xc1) overwrite({reg_, rm_});                                     // XADD
  }

  [[nodiscard]] std::uint8_t dwarf_number(int reg) const {
    constexpr std::array<std::uint8_t, 8> kLongMode = {0, 2, 1, 3, 7, 6, 4, 5};
    return word_ == 8 && reg < 8 ? kLongMode[reg] : static_cast<std::uint8_t>(reg);
  }

  void transfer(Transfer::Kind kind, int reg, int base, std::int64_t offset) {
    if (reg == kNoRegister || base == kNoRegister) return;
    out_.transfer = {kind, dwarf_number(reg), dwarf_number(base), offset};
  }

  void assign(int to, int from, std::int64_t amount) {
    if (to == kNoRegister) return;
    out_.written |= 1U << dwarf_number(to);
    transfer(Transfer::Kind::kCopy, to, from, amount);
    if (to != kSp && to != kFp) return;
    const Write write = from == to                   ? Write::kFromItself
                        : from == kSp || from == kFp ? Write::kFromOther
                                                     : Write::kUnknown;
    (to == kSp ? out_.stack_pointer : out_.frame_pointer) = {write, amount};
  }

  void overwrite(int reg) { assign(reg, kNoRegister, 0); }
  void overwrite(std::initializer_list<int> registers) {
    for (const int reg : registers) overwrite(reg);
  }

  ByteReader in_;
  std::int64_t word_;
  ScannedInstruction out_;
  int map_ = 0;
  std::uint8_t opcode_ = 0;
  std::uint8_t rex_ = 0;
  bool short_operand_ = false;
  bool repeats_ = false;  // F2 or F3, which also tell vector instructions apart.
  bool vector_ = false;
  int vector_operand_ = kNoRegister;
  int reg_ = kNoRegister;
  int rm_ = kNoRegister;    // If that operand is a register.
  int base_ = kNoRegister;  // If it is memory at a register plus `displacement_`.
  bool indexed_ = false;
  std::int64_t displacement_ = 0;
  std::int64_t immediate_ = 0;
};

}  // namespace

std::optional<ScannedInstruction> decode_x86(Bytes code, bool is_64_bit) {
  return X86Decoder(code, is_64_bit).decode();
}

}  // namespace oprof
