#include "daemon/runtimes/v8/position_tables.h"

#include <algorithm>
#include <iterator>

namespace oprof {
namespace {

std::int64_t read_zigzag(ByteReader& reader) {
  const std::uint64_t bits = reader.uleb128();
  return static_cast<std::int64_t>(bits >> 1 ^ (0 - (bits & 1)));
}

}  // namespace

// From the lowest bit: whether it is in no script, the offset plus 1, and the inlining plus 1.
SourcePosition SourcePosition::of(std::uint64_t packed) {
  const auto inlining = static_cast<std::int32_t>(packed >> 31 & 0xffff) - 1;
  if ((packed & 1) != 0) return {-1, inlining};
  return {static_cast<std::int32_t>(packed >> 1 & 0x3fffffff) - 1, inlining};
}

// Each row is the difference from the last. Its code offset also says if a statement starts there,
// and from V8 14 if a debugger can stop there.
PositionTable read_positions(Bytes table, unsigned v8_major_version) {
  const unsigned flag_bits = v8_major_version >= 14 ? 2 : 1;
  PositionTable rows;
  std::int64_t code_offset = -1;  // Which stands for a function's entry.
  std::uint64_t packed = 0;
  for (ByteReader reader(table); !reader.at_end();) {
    code_offset += static_cast<std::uint32_t>(reader.uleb128() >> flag_bits);
    packed += read_zigzag(reader);
    if (!reader.ok() || code_offset > INT32_MAX) return {};
    rows.push_back({static_cast<std::int32_t>(code_offset), SourcePosition::of(packed)});
  }
  return rows;
}

SourcePosition position_at(const PositionTable& table, std::int64_t code_offset) {
  const auto after = std::ranges::upper_bound(table, code_offset, {}, &PositionRow::code_offset);
  return after == table.begin() ? SourcePosition{} : std::prev(after)->position;
}

PositionTable baseline_positions(Bytes lengths, Bytes bytecode, Bytes sizes) {
  constexpr unsigned kPrefixes = 2;  // They make the next one's operands 2 or 4 times as wide.
  const std::size_t bytecodes = sizes.size() / (kPrefixes + 1);
  PositionTable rows;
  ByteReader reader(lengths);
  ByteReader code(bytecode);
  std::uint64_t start = reader.uleb128();  // The prologue comes first.
  while (!reader.at_end() && start <= INT32_MAX) {
    rows.push_back(
        {static_cast<std::int32_t>(start), {static_cast<std::int32_t>(code.position())}});
    std::size_t opcode = code.read<std::uint8_t>();
    const std::size_t scale = opcode < kPrefixes ? opcode + 1 : 0;
    if (scale != 0) opcode = code.read<std::uint8_t>();
    if (opcode >= bytecodes) return {};
    code.skip(static_cast<std::uint8_t>(sizes[scale * bytecodes + opcode]) - 1);
    start += reader.uleb128();
    if (!code.ok() || !reader.ok()) return {};
  }
  return rows;
}

}  // namespace oprof
