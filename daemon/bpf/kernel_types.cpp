#ifndef OPROF_BPF_LACK

#include "daemon/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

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

// Copies types from one BTF to another. Pointers lose what they point to, so few types follow.
class TypeCopier {
 public:
  TypeCopier(const btf& from, btf& to) : from_(from), to_(to) {}

  int copy(std::uint32_t id) {
    const int plain = btf__resolve_type(&from_, id);
    if (plain <= 0) return 0;
    if (const auto known = copies_.find(plain); known != copies_.end()) return known->second;
    const int copied = add(*btf__type_by_id(&from_, plain));
    return copies_[plain] = std::max(copied, 0);
  }

 private:
  int add(const btf_type& type) {
    if (btf_is_ptr(&type)) return btf__add_ptr(&to_, 0);
    if (btf_is_array(&type)) {
      const auto& array = *btf_array(&type);
      const int index = copy(array.index_type);
      return btf__add_array(&to_, index, copy(array.type), array.nelems);
    }
    if (!btf_is_composite(&type)) return btf__add_type(&to_, &from_, &type);
    const std::span members(btf_members(&type), btf_vlen(&type));
    for (const btf_member& member : members) copy(member.type);
    const int id = (btf_is_union(&type) ? btf__add_union : btf__add_struct)(
        &to_, btf__name_by_offset(&from_, type.name_off), type.size);
    for (std::uint32_t at = 0; at < members.size(); ++at) {
      btf__add_field(&to_, btf__name_by_offset(&from_, members[at].name_off),
                     copy(members[at].type), btf_member_bit_offset(&type, at),
                     btf_member_bitfield_size(&type, at));
    }
    return id;
  }

  const btf& from_;
  btf& to_;
  std::map<int, int> copies_;
};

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

std::int32_t KernelTypes::find_structure(const char* name) const {
  const auto [known, is_new] = structures_.try_emplace(name);
  if (is_new && types_) known->second = btf__find_by_name_kind(types_.get(), name, BTF_KIND_STRUCT);
  return known->second;
}

std::string KernelTypes::subset(std::initializer_list<const char*> structures) const {
  const std::unique_ptr<btf, void (*)(btf*)> few(btf__new_empty(), btf__free);
  if (!types_ || !few) return {};
  TypeCopier copier(*types_, *few);
  for (const char* name : structures) {
    if (find_structure(name) <= 0 || copier.copy(find_structure(name)) == 0) return {};
  }
  std::uint32_t size = 0;
  const void* bytes = btf__raw_data(few.get(), &size);
  return bytes != nullptr ? std::string(static_cast<const char*>(bytes), size) : "";
}

std::optional<std::uint32_t> KernelTypes::offset_of(
    const char* structure, std::initializer_list<std::string_view> members) const {
  std::int64_t id = find_structure(structure);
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
