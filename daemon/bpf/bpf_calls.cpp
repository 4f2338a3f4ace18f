#include "daemon/bpf/bpf_calls.h"

namespace oprof {

void BpfCode::wide(Register to, Register meaning, const UniqueFd& map, std::int32_t offset) {
  code_.push_back({BPF_LD | BPF_DW, to, meaning, 0, map.get()});
  code_.push_back({.imm = offset});
}

UniqueFd BpfCode::load(std::string_view name, std::uint32_t type, std::uint32_t flags) const {
  return UniqueFd(call_bpf(BPF_PROG_LOAD, [&](bpf_attr& attr) {
    attr.prog_type = type;
    attr.prog_flags = flags;
    attr.insns = bpf_address(code_.data());
    attr.insn_cnt = code_.size();
    attr.license = bpf_address("GPL");
    name.copy(attr.prog_name, sizeof attr.prog_name - 1);
  }));
}

}  // namespace oprof
