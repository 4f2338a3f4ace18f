// BPF for programs of a few dozen instructions, which every run loads. libbpf is optional, and
// would take longer to start than these programs save.
#pragma once

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

inline std::uint64_t bpf_address(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// The kernel refuses an attr whose unused bytes are not zero.
template <typename Fill>
int call_bpf(bpf_cmd command, Fill fill) {
  bpf_attr attr;
  std::memset(&attr, 0, sizeof attr);
  fill(attr);
  return static_cast<int>(syscall(SYS_bpf, command, &attr, sizeof attr));
}

// These give no descriptor if the kernel refuses.
UniqueFd make_bpf_array(std::uint32_t value_size, std::uint32_t flags, std::uint32_t count = 1);
UniqueFd attach_to_tracepoint(const UniqueFd& program, const char* name);

class BpfCode {
 public:
  using Register = std::uint8_t;

  void set(Register to, std::int32_t value) { code_.push_back({kMove | BPF_K, to, 0, 0, value}); }
  void copy(Register to, Register from) { code_.push_back({kMove | BPF_X, to, from, 0, 0}); }
  void add(Register to, std::int32_t value) { compute(to, BPF_ADD, value); }
  // `operation` is BPF_AND, BPF_XOR or the like.
  void compute(Register to, std::uint8_t operation, std::int32_t value) {
    code_.push_back({static_cast<std::uint8_t>(BPF_ALU64 | operation), to, 0, 0, value});
  }
  void read(Register to, Register base, std::int16_t offset) {
    code_.push_back({BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0});
  }
  void write(Register base, std::int16_t offset, Register from) {
    code_.push_back({BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0});
  }
  // Atomic, and a barrier. It takes Linux 5.12, and 5.18 on aarch64.
  void exchange(Register base, std::int16_t offset, Register with) {
    code_.push_back({BPF_STX | kAtomic | BPF_DW, base, with, offset, kExchange});
  }
  void name_map(Register to, const UniqueFd& map) { wide(to, BPF_PSEUDO_MAP_FD, map, 0); }
  // Into the first value of an array.
  void point_at(Register to, const UniqueFd& map, std::int32_t offset) {
    wide(to, BPF_PSEUDO_MAP_VALUE, map, offset);
  }
  // `test` is BPF_JEQ, BPF_JNE or the like. The jump leads to where land() is called for it.
  [[nodiscard]] std::size_t jump_if(Register left, std::uint8_t test, std::int32_t right) {
    code_.push_back({static_cast<std::uint8_t>(BPF_JMP | test), left, 0, 0, right});
    return code_.size() - 1;
  }
  void land(std::size_t jump) {
    code_[jump].off = static_cast<std::int16_t>(code_.size() - jump - 1);
  }
  void call(std::int32_t helper) { code_.push_back({.code = BPF_JMP | BPF_CALL, .imm = helper}); }
  void finish() { code_.push_back({.code = BPF_JMP | BPF_EXIT}); }

  // No descriptor if the kernel refuses it.
  [[nodiscard]] UniqueFd load(std::string_view name, std::uint32_t type,
                              std::uint32_t flags = 0) const;

 private:
  static constexpr std::uint8_t kMove = BPF_ALU64 | BPF_MOV;
  // Newer than the oldest kernel headers that we build with.
  static constexpr std::uint8_t kAtomic = 0xc0;
  static constexpr std::int32_t kExchange = 0xe1;

  void wide(Register to, Register meaning, const UniqueFd& map, std::int32_t offset);

  std::vector<bpf_insn> code_;
};

}  // namespace oprof
