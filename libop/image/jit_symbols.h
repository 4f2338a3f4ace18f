#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/time.h"
#include "libop/cfi/rule.h"

namespace oprof {

inline constexpr std::size_t kLongestJitName = 4096;

struct JitLine {
  std::uint32_t address = 0;
  std::uint32_t line = 0;  // 0 where the code is from another file.
};

// What only a jitdump says of a function. Rows are in order, and their addresses count from its
// start.
struct JitDetails {
  std::string code;  // Empty if it is very long.
  std::string file;
  std::vector<JitLine> lines;
  std::vector<RuleRow> rules;
};

struct JitSymbol {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;
  Nanoseconds since = 0;  // CLOCK_MONOTONIC
  Nanoseconds until = std::numeric_limits<Nanoseconds>::max();
  Nanoseconds listed = 0;  // When it was last added. add() sets it.
  std::shared_ptr<const JitDetails> details;

  // 0 and null where the details do not say.
  [[nodiscard]] std::uint32_t line_at(std::uint64_t address) const;
  [[nodiscard]] const Rule* rule_at(std::uint64_t address) const;
};

// What a perf map or a jitdump says: new code, or that code has moved.
struct JitEntry {
  JitSymbol symbol;  // `since` is 0 if the file does not say.
  std::optional<std::uint64_t> moved_from;
};

// The code that one process generated, over time. A runtime never says that code is gone, so an
// entry ends, all of it, when a later one overlaps it. Memory is bounded whatever is added.
class JitSymbols {
 public:
  void add(JitSymbol symbol);
  // `written_after` dates an entry that has no time of its own.
  void apply(JitEntry entry, Nanoseconds written_after);

  // What was at the address at that time. Code is logged after it is placed, so where nothing was
  // there yet, the first entry to come counts. The pointer lasts until the next add().
  [[nodiscard]] const JitSymbol* find(std::uint64_t address,
                                      Nanoseconds time = std::numeric_limits<Nanoseconds>::max() -
                                                         1) const;
  void end_all(Nanoseconds time);

 private:
  using Live = std::map<std::uint64_t, JitSymbol>;
  Live::iterator retire(Live::iterator entry, Nanoseconds time);

  Live live_;
  std::deque<JitSymbol> retired_;  // The latest few, for samples that are still on their way.
  std::size_t live_bytes_ = 0;
  std::size_t detail_bytes_ = 0;
  std::size_t retired_detail_bytes_ = 0;
};

// A growing file is read in pieces. Each starts at the offset `from`, which is 0 or the last
// piece's `next`, and may be cut anywhere.
struct JitEntries {
  static constexpr std::uint64_t kMalformed = ~std::uint64_t{0};

  std::vector<JitEntry> entries;
  std::uint64_t next = 0;  // Where the first entry that is not among them starts, or kMalformed.
  bool is_jvm_map = false;
  // Of a jitdump: its ELF machine, and whether most functions here make a frame pointer.
  std::uint16_t machine = 0;
  bool keeps_frame_pointers = false;
};

// /tmp/perf-PID.map: lines of "START SIZE NAME", in hexadecimal.
JitEntries read_perf_map(std::string_view piece, std::uint64_t from = 0);

}  // namespace oprof
