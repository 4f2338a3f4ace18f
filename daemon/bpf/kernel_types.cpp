#ifndef OPROF_BPF_LACK

#include "daemon/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <sys/mman.h>

#include "libop/base/file_streams.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

struct Member {
  std::uint32_t bits = 0;
  std::uint32_t type = 0;
};

// Also within members that have no name.
std::optional<Member> find_member(const btf& types, std::uint32_t id, std::string_view name) {
  const btf_type* type = btf__type_by_id(&types, id);
  if (type == nullptr || !btf_is_composite(type)) return std::nullopt;
  for (std::uint32_t index = 0; index < btf_vlen(type); ++index) {
    const Member member{btf_member_bit_offset(type, index), btf_members(type)[index].type};
    const std::string_view own = btf__name_by_offset(&types, btf_members(type)[index].name_off);
    if (own == name) return member;
    if (const auto inner = own.empty() ? find_member(types, member.type, name) : std::nullopt) {
      return Member{member.bits + inner->bits, inner->type};
    }
  }
  return std::nullopt;
}

}  // namespace

// From Linux 6.16 the file can be mapped, which takes 7 ms and 6 MiB where reading takes 21 and 12.
KernelTypes::KernelTypes() {
  const UniqueFd file = open_regular_file(kPath);
  if (!file) return;
  const std::size_t size = size_of_file(file.get());
  void* mapped = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  types_.reset(mapped == MAP_FAILED ? btf__parse_raw(kPath) : btf__new(mapped, size), btf__free);
  if (mapped != MAP_FAILED) ::munmap(mapped, size);
}

bool KernelTypes::has_tracepoint(const std::string& name) const {
  const std::string type = "btf_trace_" + name;
  return types_ && btf__find_by_name_kind(types_.get(), type.c_str(), BTF_KIND_TYPEDEF) > 0;
}

std::optional<std::uint32_t> KernelTypes::offset_of(
    const char* structure, std::initializer_list<std::string_view> members) const {
  std::int64_t id = types_ ? btf__find_by_name_kind(types_.get(), structure, BTF_KIND_STRUCT) : 0;
  std::uint32_t bits = 0;
  for (const std::string_view name : members) {
    const std::optional<Member> member = id > 0 ? find_member(*types_, id, name) : std::nullopt;
    if (!member) return std::nullopt;
    bits += member->bits;
    id = member->type;
  }
  return bits / 8;
}

}  // namespace oprof

#endif
