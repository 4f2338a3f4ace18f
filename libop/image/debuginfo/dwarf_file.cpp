#include "libop/image/debuginfo/dwarf_file.h"

#include <dwarf.h>
#include <elf.h>

#include <cstring>
#include <vector>

namespace oprof {
namespace {

template <typename T>
void append_raw(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::size_t relocation_width(std::uint16_t machine, std::uint32_t type) {
  if (machine == EM_X86_64) return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
  if (machine == EM_AARCH64) return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
  return 0;
}

// A module's debug sections are not linked yet: every address and offset in them is still to add.
void relocate(const ElfFile& file, const ElfSection& target, std::string& content) {
  const std::vector<ElfSection>& sections = file.sections();
  for (const ElfSection& table : sections) {
    if (table.type != SHT_RELA || table.info >= sections.size() ||
        &sections[table.info] != &target || table.link >= sections.size()) {
      continue;
    }
    for (ByteReader rows(file.content(table)); !rows.at_end();) {
      const auto row = rows.read<Elf64_Rela>();
      ByteReader symbols(file.content(sections[table.link]));
      symbols.seek(ELF64_R_SYM(row.r_info) * sizeof(Elf64_Sym));
      const auto symbol = symbols.read<Elf64_Sym>();
      std::uint64_t value = symbol.st_value + row.r_addend;
      if (symbol.st_shndx < sections.size()) value += sections[symbol.st_shndx].address;
      const std::size_t width = relocation_width(file.machine(), ELF64_R_TYPE(row.r_info));
      if (row.r_offset < content.size() && width <= content.size() - row.r_offset) {
        std::memcpy(&content[row.r_offset], &value, width);
      }
    }
  }
}

// An ELF file of nothing but section headers, each of one byte.
std::string stand_in_file(const DwarfSections::ByName& sections, const std::string& suffix) {
  std::vector<Elf64_Shdr> table(1);
  std::string names(1, '\0');
  for (const auto& [name, content] : sections) {
    table.push_back(
        {.sh_name = static_cast<Elf64_Word>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1});
    names += name + suffix + '\0';
  }
  table.push_back({.sh_type = SHT_STRTAB,
                   .sh_offset = sizeof(Elf64_Ehdr) + (table.size() + 1) * sizeof(Elf64_Shdr),
                   .sh_size = names.size()});
  std::string file;
  append_raw(file, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                                          ELFDATA2LSB, EV_CURRENT},
                              .e_type = ET_DYN,
                              .e_version = EV_CURRENT,
                              .e_shoff = sizeof(Elf64_Ehdr),
                              .e_ehsize = sizeof(Elf64_Ehdr),
                              .e_shentsize = sizeof(Elf64_Shdr),
                              .e_shnum = static_cast<Elf64_Half>(table.size()),
                              .e_shstrndx = static_cast<Elf64_Half>(table.size() - 1)});
  for (const Elf64_Shdr& header : table) append_raw(file, header);
  return file + names;
}

}  // namespace

DwarfSections::DwarfSections(ElfFile file, const std::string& suffix) : file_(std::move(file)) {
  for (const std::string name :
       {".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
        ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists"}) {
    const ElfSection* section = file_.section(name + suffix);
    if (section == nullptr) continue;
    std::string& buffer = buffers_.emplace_back();
    Bytes content = file_.unpacked(*section, buffer);
    if (file_.type() == ET_REL && suffix.empty()) {
      if (buffer.empty()) buffer = text_of(content);
      relocate(file_, *section, buffer);
      content = bytes_of(buffer);
    }
    // Older versions of libdw trust a string table to end its last string.
    if (name.ends_with("_str")) content = content.first(text_of(content).rfind('\0') + 1);
    if (!content.empty()) sections_[name] = content;
  }
}

Bytes DwarfSections::operator[](const std::string& name) const {
  const auto found = sections_.find(name);
  return found != sections_.end() ? found->second : Bytes();
}

DwarfReader::DwarfReader(const DwarfSections::ByName& sections, const std::string& suffix)
    : headers_(stand_in_file(sections, suffix)) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(headers_.data(), headers_.size()));
  std::size_t index = 0;
  for (const auto& [name, content] : sections) {
    Elf_Data* data = elf_getdata(elf_getscn(elf_.get(), ++index), nullptr);
    if (data == nullptr) return;
    data->d_buf = const_cast<std::byte*>(content.data());
    data->d_size = content.size();
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
}

// As dwarf_attr_integrate(), which in libdw 0.188 seeks a DW_FORM_ref_sup4 in the wrong file.
Dwarf_Attribute* find_attribute(Dwarf_Die* die, unsigned name, Dwarf_Attribute* attribute) {
  constexpr int kLongestChain = 16;
  Dwarf_Die holder = *die;
  for (int step = 0; step < kLongestChain; ++step) {
    if (dwarf_attr(&holder, name, attribute) != nullptr) return attribute;
    if (dwarf_attr(&holder, DW_AT_abstract_origin, attribute) == nullptr &&
        dwarf_attr(&holder, DW_AT_specification, attribute) == nullptr) {
      break;
    }
    if (attribute->form == DW_FORM_ref_sup4) attribute->form = DW_FORM_GNU_ref_alt;
    if (dwarf_formref_die(attribute, &holder) == nullptr) break;
  }
  return nullptr;
}

std::string_view text_attribute(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(find_attribute(die, name, &attribute));
  return text != nullptr ? text : "";
}

std::uint64_t number_attribute(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(find_attribute(die, name, &attribute), &value) == 0 ? value : 0;
}

}  // namespace oprof
