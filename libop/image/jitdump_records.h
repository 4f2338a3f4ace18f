// The parts of a jitdump, as the kernel's jitdump-specification.txt gives them.
#pragma once

#include <cstdint>

namespace oprof {

inline constexpr std::uint32_t kJitDumpMagic = 0x4a695444;
// In the header's padding. Dart writes V8's too.
inline constexpr std::uint32_t kMarkOfV8 = 0xdeadbeef;
inline constexpr std::uint32_t kMarkOfOpagent = 0x6761706f;

inline constexpr std::uint32_t kCodeLoad = 0;
inline constexpr std::uint32_t kCodeMove = 1;
inline constexpr std::uint32_t kDebugInfo = 2;
inline constexpr std::uint32_t kUnwindingInfo = 4;

struct JitDumpHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t time, flags;
};
struct JitDumpRecord {
  std::uint32_t kind, size;
  std::uint64_t time;
};
struct JitDumpLoad {  // The name and the code follow.
  std::uint32_t pid, tid;
  std::uint64_t mapping, address, size, index;
};
struct JitDumpMove {
  std::uint32_t pid, tid;
  std::uint64_t mapping, from, to, size, index;
};

}  // namespace oprof
