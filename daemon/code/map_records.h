// What the kernel says of code that comes and goes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// A mapping, from PERF_RECORD_MMAP2 or a line of /proc/PID/maps. Offline, the
// kernel's own ("[kernel.kallsyms]_text", modules) are welcome too, with pid ~0.
struct MapRecord {
  Nanoseconds time = 0;  // 0 for a line of /proc/PID/maps.
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;
  std::string_view path;  // As the kernel gave it, " (deleted)" included.
  std::string build_id;   // Hexadecimal; offline only.
  bool executable = true;
  bool shared = false;

  // Shared anonymous memory and huge pages have files, of the kernel's own making.
  [[nodiscard]] bool has_kernels_file() const {
    return path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
           path.starts_with("/SYSV");
  }
  // A loader's mappings are private. A shared one of a memfd or a deleted file holds code that a
  // JIT writes through another mapping, as those of .NET and Erlang do.
  [[nodiscard]] bool is_anonymous() const {
    return path == "//anon" || has_kernels_file() || (shared && path.ends_with(" (deleted)")) ||
           (!path.starts_with('/') && !is_vdso());
  }
  [[nodiscard]] bool is_vdso() const { return path == "[vdso]"; }
};

// PERF_RECORD_KSYMBOL: a BPF program or a trampoline came or went.
struct KernelSymbolRecord {
  Nanoseconds time = 0;
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  bool bpf = false;
  bool removed = false;
  std::string_view name;
};

}  // namespace oprof
