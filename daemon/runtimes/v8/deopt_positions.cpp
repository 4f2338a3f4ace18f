#include "daemon/runtimes/v8/deopt_positions.h"

#include <endian.h>

#include <map>

namespace oprof {
namespace {

using PositionMap = std::map<std::int64_t, SourcePosition>;

// Relocations are written from the end, so those of the exits come first. Each exit has four, of
// modes that follow each other: its number, reason, inlining and offset.
PositionMap positions_of_points(Bytes relocations, const DeoptPoints& points) {
  constexpr int kNextMode = 4;
  PositionMap positions;
  for (ByteReader reader(relocations);;) {
    const auto number = [&] { return static_cast<std::int32_t>(be32toh(reader.read<uint32_t>())); };
    const auto mode = [&] { return reader.read<std::uint16_t>() >> 8; };
    const auto point = static_cast<std::size_t>(number());
    const int last_mode = mode();
    reader.skip(3);
    const std::int32_t inlining = number();
    reader.skip(2);
    const std::int32_t offset = number();
    if (mode() != last_mode - 3 * kNextMode || !reader.ok() ||
        point >= points.code_offsets.size()) {
      return positions;
    }
    positions[points.code_offsets[point]] = {offset, inlining};
  }
}

}  // namespace

PositionTable deopt_positions(Bytes instructions, Bytes relocations, const DeoptPoints& points) {
  constexpr std::uint8_t kJump = 0xe9;
  constexpr std::int64_t kJumpSize = 5;
  const PositionMap of_points = positions_of_points(relocations, points);
  const std::int64_t end = std::min<std::int64_t>(points.first_exit, std::ssize(instructions));
  const auto byte_at = [&](std::int64_t at) { return static_cast<std::uint8_t>(instructions[at]); };

  PositionMap rows;
  for (const auto& [returns_to, position] : of_points) {
    if (returns_to > 0 && returns_to <= end) rows[returns_to - 1] = position;
  }
  for (std::int64_t at = 1; at + kJumpSize <= end; ++at) {
    const bool is_conditional = byte_at(at - 1) == 0x0f && byte_at(at) >> 4 == 8;
    if (!is_conditional && byte_at(at) != kJump) continue;
    const std::int64_t target =
        at + kJumpSize + ByteReader(instructions.subspan(at + 1)).read<std::int32_t>();
    if (target >= end) {
      const auto exit = of_points.find(target);
      if (exit != of_points.end()) rows[at - (is_conditional ? 1 : 0)] = exit->second;
    } else if (target > at + kJumpSize && byte_at(target - kJumpSize) == kJump) {
      // Code that is set aside belongs to what jumps there, and not to what lies before it.
      const auto after = rows.upper_bound(at);
      rows.try_emplace(target, after == rows.begin() ? SourcePosition{} : std::prev(after)->second);
    }
  }
  PositionTable table;
  for (const auto& [at, position] : rows)
    table.push_back({static_cast<std::int32_t>(at), position});
  return table;
}

}  // namespace oprof
