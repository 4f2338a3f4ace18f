// The three forms of a code object's table of lines. Each is a run of steps in instructions and
// in lines, as CPython's Objects/lnotab_notes.txt and its notes on code objects describe them.
#include <algorithm>
#include <utility>

#include "daemon/runtimes/python/python.h"

namespace oprof {
namespace {

class LineRows {
 public:
  explicit LineRows(std::uint32_t first_line) : line_(first_line) {}

  // The next `length` instructions are `step` lines further on, or else on no line.
  void add(std::optional<std::int32_t> step, std::int32_t length) {
    line_ += static_cast<std::uint32_t>(step.value_or(0));
    const std::uint32_t line = step ? line_ : 0;
    if (length == 0) return;
    if (rows_.empty() || rows_.back().line != line) rows_.push_back({instruction_, line});
    instruction_ += length;
  }
  std::vector<ScriptLine> take() { return std::move(rows_); }

 private:
  std::vector<ScriptLine> rows_;
  std::int32_t instruction_ = 0;
  std::uint32_t line_;
};

// 3.9: pairs of a length in bytes, and the step that comes after them. The last line has no end.
void read_steps_after(ByteReader table, LineRows& rows) {
  std::int32_t step = 0;
  while (table.remaining() >= 2) {
    rows.add(step, table.read<std::uint8_t>());
    step = std::int32_t{table.read<std::int8_t>()};  // NOLINT(bugprone-signed-char-misuse)
  }
  rows.add(step, 1);
}

// 3.10: pairs of a length in bytes, of which an instruction has two, and the step before them.
void read_steps_before(ByteReader table, LineRows& rows) {
  constexpr std::int8_t kNoLine = -128;
  while (table.remaining() >= 2) {
    const auto length = table.read<std::uint8_t>();
    const auto step = table.read<std::int8_t>();
    rows.add(step == kNoLine ? std::nullopt : std::optional<std::int32_t>(step), length / 2);
  }
}

// Six bits to a byte, lowest first, and the sign in the lowest of all.
std::int32_t read_signed_step(ByteReader table) {
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 30; shift += 6) {
    const auto byte = table.read<std::uint8_t>();
    value |= (byte & 63U) << shift;
    if ((byte & 64) == 0) break;
  }
  const auto size = static_cast<std::int32_t>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

// From 3.11: only an entry's first byte has its top bit set. It holds the entry's form and length.
void read_locations(ByteReader table, LineRows& rows) {
  constexpr int kSameLine = 10;  // And the forms below it. The next two are one and two lines on.
  constexpr int kFirstWithStep = 13;
  constexpr int kNoLocation = 15;
  while (table.remaining() > 0) {
    const auto head = table.read<std::uint8_t>();
    if (head < 0x80) continue;
    const int form = head >> 3 & 15;
    std::optional<std::int32_t> step;
    if (form != kNoLocation) {
      step = form >= kFirstWithStep ? read_signed_step(table) : std::max(0, form - kSameLine);
    }
    rows.add(step, (head & 7) + 1);
  }
}

}  // namespace

std::vector<ScriptLine> read_python_lines(Bytes table, unsigned minor_version,
                                          std::uint32_t first_line) {
  const auto read = minor_version == 9    ? read_steps_after
                    : minor_version == 10 ? read_steps_before
                                          : read_locations;
  LineRows rows(first_line);
  read(ByteReader(table), rows);
  // What lies beyond a table that was cut short is on no known line.
  if (minor_version != 9 || table.size() >= bpf::kLongestLineTable) rows.add(std::nullopt, 1);
  return rows.take();
}

}  // namespace oprof
