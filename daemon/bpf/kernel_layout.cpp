#include "daemon/bpf/kernel_layout.h"

#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "libop/base/byte_reader.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

constexpr const char* kKernelTypesPath = "/sys/kernel/btf/vmlinux";

// What follows a type's header, by its kind: so many bytes, and so many more for each member.
struct TypeTail {
  std::uint8_t fixed = 0;
  std::uint8_t each = 0;
};
constexpr std::array<TypeTail, 20> kTypeTails = {{{},  {4},     {}, {12}, {0, 12}, {0, 12}, {0, 8},
                                                  {},  {},      {}, {},   {},      {},      {0, 8},
                                                  {4}, {0, 12}, {}, {4},  {},      {0, 12}}};

class KernelTypes {
 public:
  explicit KernelTypes(Bytes btf) {
    ByteReader in(btf);
    const auto header = in.read<btf_header>();
    in.seek(std::uint64_t{header.hdr_len} + header.str_off);
    names_ = text_of(in.take(header.str_len));
    in.seek(std::uint64_t{header.hdr_len} + header.type_off);
    if (header.magic == BTF_MAGIC) types_ = in.take(header.type_len);
  }

  // Of the first structure that `is_wanted(id, type)`; none if a kind is unknown before it.
  template <typename IsWanted>
  [[nodiscard]] Bytes members_of(IsWanted is_wanted) const {
    ByteReader in(types_);
    for (std::uint32_t id = 1; !in.at_end(); ++id) {
      const auto type = in.read<btf_type>();
      const std::uint32_t kind = BTF_INFO_KIND(type.info);
      if (kind >= kTypeTails.size()) break;
      const Bytes tail =
          in.take(kTypeTails[kind].fixed + kTypeTails[kind].each * BTF_INFO_VLEN(type.info));
      if (kind == BTF_KIND_STRUCT && is_wanted(id, type)) return tail;
    }
    return {};
  }

  [[nodiscard]] std::optional<btf_member> member(Bytes members, std::string_view name) const {
    for (ByteReader in(members); !in.at_end();) {
      if (const auto found = in.read<btf_member>(); is_named(found.name_off, name)) return found;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_named(std::size_t at, std::string_view name) const {
    return at + name.size() < names_.size() && names_[at + name.size()] == '\0' &&
           names_.substr(at, name.size()) == name;
  }

 private:
  Bytes types_;
  std::string_view names_;
};

std::optional<std::uint32_t> offset_in(Bytes btf, std::string_view structure,
                                       std::span<const std::string_view> members) {
  const KernelTypes types(btf);
  std::optional<btf_member> member;
  std::uint32_t bits = 0;
  for (const std::string_view name : members) {
    member = types.member(types.members_of([&](std::uint32_t id, const btf_type& type) {
      return member ? id == member->type : types.is_named(type.name_off, structure);
    }),
                          name);
    if (!member) return std::nullopt;
    bits += BTF_MEMBER_BIT_OFFSET(member->offset);
  }
  return bits / 8;
}

}  // namespace

std::optional<std::uint32_t> kernel_member_offset(std::string_view structure,
                                                  std::span<const std::string_view> members) {
  const UniqueFd file = open_regular_file(kKernelTypesPath);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  const auto size = static_cast<std::size_t>(status.st_size);
  // From Linux 6.16, its megabytes need not be copied.
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapped == MAP_FAILED) {
    return offset_in(bytes_of(try_read_file(kKernelTypesPath).value_or("")), structure, members);
  }
  const auto offset = offset_in({static_cast<const std::byte*>(mapped), size}, structure, members);
  munmap(mapped, size);
  return offset;
}

}  // namespace oprof
