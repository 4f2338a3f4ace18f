#include "libop/image/elf_file.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "libop/base/decompress.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kMostSections = 1 << 20;
constexpr std::size_t kLongestSectionName = 512;
constexpr std::size_t kLargestUnpackedSection = std::size_t{2} << 30;
constexpr std::size_t kLargestMiniDebugInfo = 64 << 20;
constexpr std::uint32_t kCompressedWithZstd = 2;  // Newer than glibc 2.36's elf.h.

struct Layout32 {
  using Header = Elf32_Ehdr;
  using Segment = Elf32_Phdr;
  using Section = Elf32_Shdr;
};
struct Layout64 {
  using Header = Elf64_Ehdr;
  using Segment = Elf64_Phdr;
  using Section = Elf64_Shdr;
};

Bytes part_of(Bytes whole, std::uint64_t offset, std::uint64_t size) {
  ByteReader reader(whole);
  reader.seek(offset);
  return reader.take(size);
}

std::uint64_t padding_after(std::uint64_t size, std::uint64_t alignment) {
  return alignment > 1 ? (alignment - size % alignment) % alignment : 0;
}

template <typename Row>
std::vector<Row> read_table(Bytes file, std::uint64_t offset, std::uint64_t count) {
  if (offset == 0 || count > kMostSections) return {};
  ByteReader reader(part_of(file, offset, count * sizeof(Row)));
  std::vector<Row> rows(reader.remaining() / sizeof(Row));
  for (Row& row : rows) row = reader.read<Row>();
  return rows;
}

std::string_view section_name(Bytes names, std::uint64_t offset) {
  if (offset >= names.size()) return {};
  const std::string_view rest = text_of(names).substr(offset, kLongestSectionName);
  return rest.substr(0, rest.find('\0'));
}

template <typename Header>
std::optional<std::string> unpack_section(ByteReader reader) {
  const auto header = reader.read<Header>();
  if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != kCompressedWithZstd) return {};
  return decompress(reader.take(reader.remaining()),
                    header.ch_type == ELFCOMPRESS_ZLIB ? Compression::kZlib : Compression::kZstd,
                    std::min<std::uint64_t>(header.ch_size, kLargestUnpackedSection));
}

}  // namespace

bool ElfSection::is_code() const { return (flags & SHF_EXECINSTR) != 0; }

ElfFile ElfFile::map(int fd, const std::string& name) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) throw os_error("cannot read " + name);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) throw Error(name + " is not an ELF file");
  const auto mapped = std::make_shared<const MappedFile>(fd, name);
  ElfFile file(mapped, mapped->bytes(), name);
  file.mapped_ = mapped.get();
  return file;
}

ElfFile ElfFile::within(const std::shared_ptr<const MappedFile>& file, Bytes part) {
  ElfFile inner(file, part, "");
  inner.mapped_ = file.get();
  return inner;
}

ElfFile ElfFile::partial(std::shared_ptr<const void> owner, Bytes bytes, FileRanges present,
                         const std::string& name) {
  ElfFile file(std::move(owner), bytes, name);
  file.present_ = std::move(present);
  return file;
}

void ElfFile::release_pages() const {
  if (mapped_ == nullptr) return;
  const Bytes whole = mapped_->bytes();
  ::madvise(const_cast<std::byte*>(whole.data()), whole.size(), MADV_DONTNEED);
}

Bytes ElfFile::present_part(Bytes part) const {
  if (present_.empty() || part.empty()) return part;
  const std::uint64_t offset = part.data() - bytes_.data();
  const auto range = std::ranges::upper_bound(present_, offset, {}, &AddressRange::end);
  if (range == present_.end() || !range->holds(offset)) return {};
  return part.first(std::min<std::uint64_t>(part.size(), range->end - offset));
}

Bytes ElfFile::if_present(Bytes part) const { return is_present(part) ? part : Bytes(); }

ElfFile ElfFile::open(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  if (fd) return map(fd.get(), path);
  const int errnum = errno;
  if (errnum == EINVAL) throw Error("cannot read " + path + ": it is not a regular file");
  throw os_error("cannot read " + path, errnum);
}

std::optional<ElfFile> ElfFile::try_open(const std::string& path) {
  return try_map(open_regular_file(path).get(), path);
}

std::optional<ElfFile> ElfFile::try_map(int fd, const std::string& name) {
  if (fd < 0) return std::nullopt;
  try {
    return map(fd, name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

ElfFile ElfFile::own(std::string bytes, const std::string& name) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {owner, bytes_of(*owner), name};
}

ElfFile ElfFile::borrow(Bytes bytes, const std::string& name) { return {nullptr, bytes, name}; }

ElfFile::ElfFile(std::shared_ptr<const void> owner, Bytes bytes, std::string name)
    : owner_(std::move(owner)), bytes_(bytes), name_(std::move(name)) {
  static_assert(std::endian::native == std::endian::little);
  const std::string_view text = text_of(bytes);
  if (text.size() < sizeof(Elf64_Ehdr) || !text.starts_with(ELFMAG)) {
    throw Error(name_ + " is not an ELF file");
  }
  if (text[EI_DATA] != ELFDATA2LSB) throw Error(name_ + " is not a little-endian ELF file");
  is_64_bit_ = text[EI_CLASS] == ELFCLASS64;
  if (is_64_bit_) {
    read_headers<Layout64>();
  } else {
    read_headers<Layout32>();
  }
  if (type_ == ET_REL) lay_out_module();
}

template <typename Layout>
void ElfFile::read_headers() {
  using Section = typename Layout::Section;
  const auto header = ByteReader(bytes_).read<typename Layout::Header>();
  type_ = header.e_type;
  machine_ = header.e_machine;
  entry_ = header.e_entry;
  for (const auto& raw :
       read_table<typename Layout::Segment>(bytes_, header.e_phoff, header.e_phnum)) {
    segments_.push_back(
        {raw.p_type, raw.p_flags, raw.p_offset, raw.p_vaddr, raw.p_filesz, raw.p_memsz});
  }

  // Numbers that do not fit in the header are kept in the first section's.
  const auto first = ByteReader(part_of(bytes_, header.e_shoff, sizeof(Section))).read<Section>();
  const std::vector<Section> table = read_table<Section>(
      bytes_, header.e_shoff, header.e_shnum != 0 ? header.e_shnum : first.sh_size);
  const std::size_t names_at = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
  Bytes names;
  if (names_at < table.size()) {
    names = part_of(bytes_, table[names_at].sh_offset, table[names_at].sh_size);
  }
  for (const Bytes part :
       {part_of(bytes_, 0, sizeof(Elf64_Ehdr)), names,
        part_of(bytes_, header.e_phoff, segments_.size() * sizeof(typename Layout::Segment)),
        part_of(bytes_, header.e_shoff, table.size() * sizeof(Section))}) {
    if (!part.empty()) headers_.push_back(range_of(part, bytes_));
  }
  sections_.reserve(table.size());
  for (const Section& raw : table) {
    sections_.push_back({section_name(names, raw.sh_name), raw.sh_type, raw.sh_flags, raw.sh_addr,
                         raw.sh_offset, raw.sh_size, raw.sh_link, raw.sh_info, raw.sh_addralign,
                         raw.sh_entsize});
  }
}

// The kernel packs a module's code sections in file order. Its start-up code goes elsewhere.
void ElfFile::lay_out_module() {
  std::uint64_t next_resident = 0;
  std::uint64_t next_elsewhere = std::uint64_t{1} << 30;
  for (ElfSection& section : sections_) {
    if ((section.flags & SHF_ALLOC) == 0) continue;
    const bool resident = section.is_code() && !section.name.starts_with(".init");
    std::uint64_t& next = resident ? next_resident : next_elsewhere;
    section.address = next + padding_after(next, section.alignment);
    next = section.address + section.size;
  }
}

std::string build_id_in_notes(Bytes notes) {
  constexpr std::size_t kLongestId = 64;
  ByteReader reader(notes);
  while (!reader.at_end()) {
    const auto note = reader.read<Elf32_Nhdr>();
    const std::string_view owner = text_of(reader.take(note.n_namesz));
    reader.skip(padding_after(note.n_namesz, 4));
    const Bytes value = reader.take(note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && owner == std::string_view("GNU\0", 4)) {
      return value.size() <= kLongestId ? to_hex(value) : "";
    }
    reader.skip(padding_after(note.n_descsz, 4));
  }
  return {};
}

std::string ElfFile::build_id() const {
  for (const ElfSection& section : sections_) {
    if (section.type != SHT_NOTE) continue;
    if (std::string id = build_id_in_notes(content(section)); !id.empty()) return id;
  }
  for (const ElfSegment& segment : segments_) {
    if (segment.type != PT_NOTE) continue;
    if (std::string id = build_id_in_notes(content(segment)); !id.empty()) return id;
  }
  return {};
}

DebugLink ElfFile::debuglink() const {
  const ElfSection* link = section(".gnu_debuglink");
  if (link == nullptr) return {};
  ByteReader reader(content(*link));
  const std::string_view file = base_name(reader.c_string());
  reader.skip(padding_after(reader.position(), 4));
  const auto crc = reader.read<std::uint32_t>();
  if (!reader.ok() || file.size() > 255) return {};
  return {std::string(file), crc};
}

std::optional<std::uint64_t> ElfFile::dynamic_value(std::uint64_t tag) const {
  const ElfSegment* dynamic = segment_of_type(PT_DYNAMIC);
  ByteReader reader(dynamic != nullptr ? content(*dynamic) : Bytes());
  while (const std::uint64_t found = reader.word(word_size())) {
    const std::uint64_t value = reader.word(word_size());
    if (found == tag) return value;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t file_offset) const {
  std::optional<std::uint64_t> address;
  for (const ElfSegment& segment : segments_) {
    if (segment.type != PT_LOAD || file_offset - segment.offset >= segment.file_size) continue;
    address = segment.address + (file_offset - segment.offset);
    if ((segment.flags & PF_X) != 0) break;
  }
  return address;
}

std::optional<std::uint64_t> ElfFile::offset_of(std::uint64_t address) const {
  const Bytes rest = bytes_at(address);
  if (rest.empty()) return std::nullopt;
  return rest.data() - bytes_.data();
}

Bytes ElfFile::bytes_at(std::uint64_t address) const {
  const auto from = [](Bytes whole, std::uint64_t offset) {
    return whole.subspan(std::min<std::uint64_t>(offset, whole.size()));
  };
  for (const ElfSegment& segment : segments_) {
    if (segment.type == PT_LOAD && address - segment.address < segment.file_size) {
      return present_part(
          from(part_of(bytes_, segment.offset, segment.file_size), address - segment.address));
    }
  }
  const ElfSection* code = type_ == ET_REL ? code_section_at(address) : nullptr;
  return code != nullptr ? from(content(*code), address - code->address) : Bytes();
}

const ElfSection* ElfFile::section(std::string_view name) const {
  const bool may_be_packed = name.starts_with(".debug_");
  for (const ElfSection& candidate : sections_) {
    const bool matches =
        candidate.name == name || (may_be_packed && candidate.name.starts_with(".z") &&
                                   candidate.name.substr(2) == name.substr(1));
    if (matches && !content(candidate).empty()) return &candidate;
  }
  return nullptr;
}

const ElfSection* ElfFile::section_of_type(std::uint32_t type) const {
  for (const ElfSection& candidate : sections_) {
    if (candidate.type == type && !content(candidate).empty()) return &candidate;
  }
  return nullptr;
}

const ElfSection* ElfFile::text_section() const {
  const auto text = std::ranges::find(sections_, ".text", &ElfSection::name);
  return text != sections_.end() ? &*text : nullptr;
}

const ElfSection* ElfFile::code_section_at(std::uint64_t address) const {
  for (const ElfSection& candidate : sections_) {
    if (candidate.is_code() && candidate.holds(address)) return &candidate;
  }
  return nullptr;
}

const ElfSegment* ElfFile::segment_of_type(std::uint32_t type) const {
  for (const ElfSegment& candidate : segments_) {
    if (candidate.type == type) return &candidate;
  }
  return nullptr;
}

Bytes ElfFile::content(const ElfSection& section) const {
  if (section.type == SHT_NOBITS) return {};
  const Bytes stored = part_of(bytes_, section.offset, section.size);
  return is_present(stored) || std::ranges::count(kSectionsOfUnits, section.name) != 0 ? stored
                                                                                       : Bytes();
}

Bytes ElfFile::content(const ElfSegment& segment) const {
  return if_present(part_of(bytes_, segment.offset, segment.file_size));
}

Bytes ElfFile::unpacked(const ElfSection& section, std::string& buffer) const {
  ByteReader reader(content(section));
  std::optional<std::string> plain;
  if ((section.flags & SHF_COMPRESSED) != 0) {
    plain = is_64_bit_ ? unpack_section<Elf64_Chdr>(reader) : unpack_section<Elf32_Chdr>(reader);
  } else if (section.name.starts_with(".zdebug_")) {
    reader.skip(12);  // "ZLIB" and the size.
    plain =
        decompress(reader.take(reader.remaining()), Compression::kZlib, kLargestUnpackedSection);
  } else {
    return content(section);
  }
  buffer = std::move(plain).value_or("");
  return bytes_of(buffer);
}

void ElfFile::move_to(const ElfFile& binary) {
  const auto distance = [](const auto* from, const auto* to) {
    return from != nullptr && to != nullptr ? std::optional(to->address - from->address)
                                            : std::nullopt;
  };
  if (type_ == ET_REL) return;
  const std::uint64_t step =
      distance(text_section(), binary.text_section())
          .value_or(
              distance(segment_of_type(PT_LOAD), binary.segment_of_type(PT_LOAD)).value_or(0));
  for (ElfSegment& segment : segments_) segment.address += step;
  for (ElfSection& section : sections_) {
    if ((section.flags & SHF_ALLOC) != 0) section.address += step;
  }
  shift_ += step;
}

bool ElfFile::has_dwarf() const {
  return section(".debug_info") != nullptr && section(".debug_line") != nullptr &&
         section(".debug_abbrev") != nullptr;
}

std::optional<ElfFile> ElfFile::mini_debug_info() const {
  const ElfSection* packed = section(".gnu_debugdata");
  if (packed == nullptr) return std::nullopt;
  std::optional<std::string> plain =
      decompress(content(*packed), Compression::kXz, kLargestMiniDebugInfo);
  if (!plain) return std::nullopt;
  try {
    ElfFile symbols = own(std::move(*plain), name_);
    symbols.move_to(*this);
    return symbols;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace oprof
