// A stretch of a perf map or a jitdump, which the helper parses and hands back as plain rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "libop/image/jit_symbols.h"

namespace oprof {

enum class JitFormat : std::uint8_t { kNone, kPerfMap, kJitDump };

struct JitRequest {
  JitFormat format = JitFormat::kNone;
  std::uint64_t from = 0;  // Where an entry starts, or 0.
  std::uint64_t to = 0;
};

struct JitEntries {
  struct Entry {
    JitSymbol symbol;  // `since` is 0 if the file does not say.
    std::optional<std::uint64_t> moved_from;

    void apply_to(JitSymbols& symbols, Nanoseconds written_after) const;
  };

  std::vector<Entry> entries;
  std::uint64_t next = 0;  // Where the first entry that is not among them starts.
  bool is_jvm_map = false;
};

// In the helper.
void write_jit_entries(int fd, const JitRequest& request, int memfd);
// Trusts nothing in what it reads.
JitEntries read_jit_entries(int memfd);

}  // namespace oprof
