#include "daemon/runtimes/jit/code_patches.h"

#include <cstdint>
#include <string_view>

namespace oprof {
namespace {

template <typename Number>
Number number_at(Bytes code, std::size_t at) {
  return ByteReader(code.subspan(at)).read<Number>();
}

}  // namespace

#if defined(__aarch64__)

bool is_code_patch(Bytes before, Bytes after, std::size_t at) {
  const auto old_word = number_at<std::uint32_t>(before, at - at % 4);
  const auto new_word = number_at<std::uint32_t>(after, at - at % 4);
  const auto is_branch = [](std::uint32_t word) { return (word & 0x7c000000) == 0x14000000; };
  constexpr std::uint32_t kNop = 0xd503201f;
  constexpr std::uint32_t kMoveImmediate = 0xffff << 5;
  const bool is_wide_move = (old_word & 0x1f800000) == 0x12800000;
  return old_word == kNop || (is_branch(old_word) && is_branch(new_word)) ||
         (is_wide_move && ((old_word ^ new_word) & ~kMoveImmediate) == 0);
}

#else

bool is_code_patch(Bytes before, Bytes after, std::size_t at) {
  const auto starts_with = [](Bytes code, std::size_t start, std::string_view opcode) {
    return text_of(code.subspan(start)).starts_with(opcode);
  };
  // Unlike most constants of a computation. -1 stands for "none yet".
  const auto is_pointer = [](std::uint64_t value) {
    return value == ~std::uint64_t{0} || (value >> 48 == 0 && value % 8 == 0);
  };
  // The instruction that holds the byte may start at any of these.
  for (std::size_t into = 0; into < 10; ++into) {
    const std::size_t start = at - into;
    const auto both_are = [&](std::string_view opcode) {
      return starts_with(before, start, opcode) && starts_with(after, start, opcode);
    };
    // A jump is put over an entry, and stands in for an instruction that is not resolved yet.
    const bool jump = starts_with(before, start, "\xe9") || starts_with(after, start, "\xe9");
    if (into < 5 && (jump || both_are("\xe8"))) return true;
    if (into < 8 && both_are("\x41\x81\x7f")) return true;  // The collector's check at an entry.
    const auto opcode = number_at<std::uint16_t>(before, start);
    if ((opcode & 0xf8fe) == 0xb848 &&
        opcode == number_at<std::uint16_t>(after, start) &&  // movabs
        is_pointer(number_at<std::uint64_t>(before, start + 2)) &&
        is_pointer(number_at<std::uint64_t>(after, start + 2))) {
      return true;
    }
  }
  return false;
}

#endif

}  // namespace oprof
