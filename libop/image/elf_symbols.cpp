#include "libop/image/elf_symbols.h"

#include <elf.h>

#include <algorithm>

#include "libop/base/prefetch.h"

namespace oprof {
namespace {

constexpr std::uint16_t kHiddenVersion = 0x8000;

// What the dynamic section's entry points to, and all after it in that segment.
Bytes dynamic_table(const ElfFile& file, std::uint64_t tag) {
  const std::optional<std::uint64_t> address = file.dynamic_value(tag);
  return address ? file.bytes_at(*address) : Bytes();
}

// Only the hash tables say how many dynamic symbols there are.
std::size_t count_dynamic_symbols(const ElfFile& file) {
  if (ByteReader classic(dynamic_table(file, DT_HASH)); !classic.at_end()) {
    classic.skip(4);
    return classic.read<std::uint32_t>();
  }
  ByteReader gnu(dynamic_table(file, DT_GNU_HASH));
  const auto buckets = gnu.read<std::uint32_t>();
  const auto first_hashed = gnu.read<std::uint32_t>();
  const std::uint64_t filter_words = gnu.read<std::uint32_t>();
  gnu.skip(4 + filter_words * file.word_size());
  std::size_t last = 0;
  for (std::uint32_t bucket = 0; bucket < buckets && gnu.ok(); ++bucket) {
    last = std::max<std::size_t>(last, gnu.read<std::uint32_t>());
  }
  if (last < first_hashed) return 0;
  gnu.skip(4 * (last - first_hashed));
  while (gnu.ok() && (gnu.read<std::uint32_t>() & 1) == 0) ++last;
  return gnu.ok() ? last + 1 : 0;
}

// A marker such as _etext lies at the very end.
bool lies_in_its_section(const ElfSymbol& symbol) {
  const ElfSection* section = symbol.section;
  return section != nullptr && (section->flags & SHF_ALLOC) != 0 &&
         (section->holds(symbol.address) ||
          (symbol.type == STT_NOTYPE && symbol.address == section->address + section->size));
}

}  // namespace

bool ElfSymbol::is_code() const {
  if (!defined) return false;
  if (section == nullptr) return type == STT_FUNC || type == STT_GNU_IFUNC;
  if (!section->is_code() || !section->holds(address)) return false;
  if (type == STT_FUNC || type == STT_GNU_IFUNC) return true;
  // Hand-written assembly often has no type. "$x" and "$d" only mark where Arm code and data start.
  const std::string_view text = name;
  return type == STT_NOTYPE && !text.empty() && !text.starts_with('$') && !text.starts_with(".L");
}

ElfSymbols::ElfSymbols(const ElfFile& file, std::uint32_t section_type)
    : file_(file), dynamic_(section_type == SHT_DYNSYM) {
  const std::size_t row_size = file.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  if (const ElfSection* table = file.section_of_type(section_type)) {
    if (table->link >= file.sections().size()) return;
    rows_ = file.content(*table);
    names_ = text_of(file.content(file.sections()[table->link]));
    count_ = rows_.size() / row_size;
    const ElfSection* versions = file.section_of_type(SHT_GNU_versym);
    if (dynamic_ && versions != nullptr) versions_ = file.content(*versions);
  } else if (dynamic_ && file.sections().empty()) {
    find_without_sections();
  }
  count_ = std::min(count_, rows_.size() / row_size);
  names_ = names_.substr(0, names_.rfind('\0') + 1);
}

// As after sstrip, which embedded systems use.
void ElfSymbols::find_without_sections() {
  rows_ = dynamic_table(file_, DT_SYMTAB);
  names_ = text_of(dynamic_table(file_, DT_STRTAB));
  versions_ = dynamic_table(file_, DT_VERSYM);
  count_ = count_dynamic_symbols(file_);
}

ElfSymbol ElfSymbols::at(std::size_t index) const {
  constexpr std::size_t kRowsBetweenReleases = 1 << 17;  // Tables are read from end to end.
  if (index >= count_) return {};
  if ((index + 1) % kRowsBetweenReleases == 0) file_.release_pages();
  return file_.is_64_bit() ? decode<Elf64_Sym>(index) : decode<Elf32_Sym>(index);
}

template <typename Row>
ElfSymbol ElfSymbols::decode(std::size_t index) const {
  const auto row = ByteReader(rows_.subspan(index * sizeof(Row))).read<Row>();
  // Names lie in another order. Asking for them early parses a compiler in 13% less time.
  constexpr std::size_t kRowsAhead = 16;
  if (index + kRowsAhead < count_) {
    const auto later = ByteReader(rows_.subspan((index + kRowsAhead) * sizeof(Row))).read<Row>();
    if (later.st_name < names_.size()) prefetch(&names_[later.st_name]);
  }
  ElfSymbol symbol;
  if (row.st_name == 0 || row.st_name >= names_.size()) return symbol;
  symbol.name = names_.data() + row.st_name;
  symbol.address = row.st_value + file_.shift();
  symbol.size = row.st_size;
  symbol.type = ELF64_ST_TYPE(row.st_info);
  symbol.binding = ELF64_ST_BIND(row.st_info);
  symbol.defined = row.st_shndx != SHN_UNDEF && row.st_shndx != SHN_ABS;
  if (row.st_shndx < std::min<std::size_t>(file_.sections().size(), SHN_LORESERVE)) {
    symbol.section = &file_.sections()[row.st_shndx];
    if (file_.type() == ET_REL) symbol.address += symbol.section->address;
  }
  const bool marks_thumb = file_.machine() == EM_ARM && symbol.type == STT_FUNC;
  if (marks_thumb) symbol.address &= ~std::uint64_t{1};
  if (symbol.defined && file_.type() != ET_REL && !lies_in_its_section(symbol)) {
    // Tools that remove a section leave the numbers in .dynsym as they were, and the loader does
    // not mind. An untyped symbol of .symtab may well be no address.
    const ElfSection* code =
        symbol.type != STT_NOTYPE || dynamic_ ? file_.code_section_at(symbol.address) : nullptr;
    if (code != nullptr) symbol.section = code;
  }
  ByteReader version(versions_);
  version.seek(2 * index);
  symbol.hidden_version = (version.read<std::uint16_t>() & kHiddenVersion) != 0;
  return symbol;
}

std::string_view without_version(std::string_view name) {
  return name.substr(0, name.find('@', 1));
}

bool names_old_version(std::string_view name) {
  const std::size_t sign = name.find('@', 1);
  return sign != std::string_view::npos && !name.substr(sign).starts_with("@@");
}

}  // namespace oprof
