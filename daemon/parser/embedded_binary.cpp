#include "daemon/parser/embedded_binary.h"

#include <elf.h>

#include <algorithm>

#include "libop/base/error.h"
#include "libop/image/elf_file.h"

namespace oprof {
namespace {

constexpr std::uint64_t kSmallestPage = 4096;
constexpr std::uint64_t kFurthestElfHeader = 1 << 30;  // From its code.

bool has_code_at(const ElfFile& binary, std::uint64_t offset) {
  return std::ranges::any_of(binary.segments(), [&](const ElfSegment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
           offset - segment.offset < segment.file_size;
  });
}

template <typename Header>
std::uint64_t end_of_section_table(Bytes binary) {
  const auto header = ByteReader(binary).read<Header>();
  return header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
}

// An ELF file does not state its size, so this is the end of the last thing that it refers to.
std::size_t extent_of(const ElfFile& binary) {
  const Bytes bytes = binary.bytes();
  std::uint64_t end = binary.is_64_bit() ? end_of_section_table<Elf64_Ehdr>(bytes)
                                         : end_of_section_table<Elf32_Ehdr>(bytes);
  for (const ElfSegment& segment : binary.segments()) {
    end = std::max(end, segment.offset + segment.file_size);
  }
  for (const ElfSection& section : binary.sections()) {
    if (section.type != SHT_NOBITS) end = std::max(end, section.offset + section.size);
  }
  return std::min<std::uint64_t>(end, bytes.size());
}

// An entry's header, name and padding come right before its bytes.
void apply_zip_header(Bytes file, EmbeddedBinary& member) {
  constexpr std::size_t kSizeField = 22;
  constexpr std::size_t kLongestHeader = 30 + 2 * 0xffff;
  const std::size_t length = std::min(member.offset, kLongestHeader);
  const Bytes before = file.subspan(member.offset - length, length);
  for (std::size_t at = 0;
       (at = text_of(before).find(kZipEntryMagic, at)) != std::string_view::npos; ++at) {
    ByteReader header(before.subspan(at));
    header.skip(kSizeField);
    const auto size = header.read<std::uint32_t>();
    const auto name_size = header.read<std::uint16_t>();
    const auto padding = header.read<std::uint16_t>();
    const Bytes name = header.take(name_size);
    if (!header.ok() || header.remaining() != padding) continue;
    member.name = text_of(name);
    // A zip file that was written as a stream has 0 here.
    if (size > member.size && size <= file.size() - member.offset) member.size = size;
    return;
  }
}

}  // namespace

std::optional<EmbeddedBinary> find_embedded_binary(Bytes file, std::uint64_t offset) {
  if (offset >= file.size()) return std::nullopt;
  for (std::size_t start = offset - offset % kSmallestPage;
       start != 0 && offset - start < kFurthestElfHeader; start -= kSmallestPage) {
    if (!text_of(file.subspan(start)).starts_with(ELFMAG)) continue;
    try {
      const ElfFile binary = ElfFile::borrow(file.subspan(start), "");
      if (!has_code_at(binary, offset - start)) continue;
      EmbeddedBinary member{start, extent_of(binary)};
      apply_zip_header(file, member);
      return member;
    } catch (const Error&) {
      continue;  // It only starts like one.
    }
  }
  return std::nullopt;
}

}  // namespace oprof
