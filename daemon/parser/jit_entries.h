// A stretch of a perf map or a jitdump, which the helper parses and hands back as plain rows.
#pragma once

#include <cstdint>

#include "libop/image/jit_symbols.h"

namespace oprof {

enum class JitFormat : std::uint8_t { kNone, kPerfMap, kJitDump };

struct JitRequest {
  JitFormat format = JitFormat::kNone;
  std::uint64_t from = 0;  // Where an entry starts, or 0.
  std::uint64_t to = 0;
};

// In the helper.
void write_jit_entries(int fd, const JitRequest& request, int memfd);
// Trusts nothing in what it reads.
JitEntries read_jit_entries(int memfd);

}  // namespace oprof
