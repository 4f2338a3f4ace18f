#include "daemon/bpf/bpf_calls.h"

namespace oprof {

UniqueFd make_bpf_array(std::uint32_t value_size, std::uint32_t flags, std::uint32_t count) {
  return UniqueFd(call_bpf(BPF_MAP_CREATE, [&](bpf_attr& attr) {
    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(std::uint32_t);
    attr.value_size = value_size;
    attr.max_entries = count;
    attr.map_flags = flags;
  }));
}

UniqueFd attach_to_tracepoint(const UniqueFd& program, const char* name) {
  return UniqueFd(call_bpf(BPF_RAW_TRACEPOINT_OPEN, [&](bpf_attr& attr) {
    attr.raw_tracepoint.name = bpf_address(name);
    attr.raw_tracepoint.prog_fd = program.get();
  }));
}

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
