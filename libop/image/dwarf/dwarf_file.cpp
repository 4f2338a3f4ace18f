#include "libop/image/dwarf/dwarf_file.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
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

bool needs_relocation(const ElfFile& file) {
  return file.type() == ET_REL && file.section_of_type(SHT_RELA) != nullptr;
}

bool is_string_table(std::string_view name) {
  return name.starts_with(".debug_") && (name.ends_with("_str") || name.ends_with("_str.dwo"));
}

DwarfSections::ByName plain_contents(const ElfFile& file, const std::string& suffix) {
  DwarfSections::ByName contents;
  for (const std::string name :
       {".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
        ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists"}) {
    const ElfSection* section = file.section(name + suffix);
    if (section == nullptr) continue;
    // In a .dwo file, GCC puts each type unit in a section of this name, before the real one.
    for (const ElfSection& other : file.sections()) {
      if (other.name == section->name && other.name.ends_with("_info.dwo")) section = &other;
    }
    std::string& content = contents[name];
    const Bytes unpacked = file.unpacked(*section, content);
    if (content.empty()) content = text_of(unpacked);
    if (needs_relocation(file)) relocate(file, *section, content);
    // Older versions of libdw trust a string table to end its last string.
    if (is_string_table(name)) content.resize(content.rfind('\0') + 1);
  }
  return contents;
}

ElfFile assemble_elf(DwarfSections::ByName contents, const std::string& suffix) {
  // Strings alone, as in some of dwz's files, are not DWARF to libdw. This unit has no entries.
  contents.try_emplace(".debug_info", std::string("\x08\0\0\0\x04\0\0\0\0\0\x08\0", 12));
  std::vector<Elf64_Shdr> table(1);
  std::string names(1, '\0');
  std::uint64_t offset = sizeof(Elf64_Ehdr) + (contents.size() + 2) * sizeof(Elf64_Shdr);
  for (const auto& [name, content] : contents) {
    table.push_back({.sh_name = static_cast<Elf64_Word>(names.size()),
                     .sh_type = SHT_PROGBITS,
                     .sh_offset = offset,
                     .sh_size = content.size()});
    names.append(name).append(suffix).push_back('\0');
    offset += content.size();
  }
  table.push_back({.sh_type = SHT_STRTAB, .sh_offset = offset, .sh_size = names.size()});

  std::string file;
  file.reserve(offset + names.size());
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
  // Each section is freed once it is copied, so that no more than one is held twice.
  for (; !contents.empty(); contents.erase(contents.begin())) file += contents.begin()->second;
  file += names;
  return ElfFile::own(std::move(file), "debug information");
}

// libdw 0.188 would seek a reference of DWARF 5 to the shared file in the file that holds it.
Dwarf_Die* referenced_entry(Dwarf_Attribute* reference, Dwarf_Die* entry) {
  if (reference->form != DW_FORM_ref_sup4) return dwarf_formref_die(reference, entry);
  Dwarf* shared = dwarf_getalt(dwarf_cu_getdwarf(reference->cu));
  return shared != nullptr ? dwarf_offdie(shared, stored_offset(*reference, 4), entry) : nullptr;
}

}  // namespace

bool has_plain_dwarf(const ElfFile& file, const std::string& suffix) {
  const auto needs_work = [&](const ElfSection& section) {
    return (section.flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug") ||
           (is_string_table(section.name) && section.size != 0 &&
            !text_of(file.content(section)).ends_with('\0'));
  };
  return std::ranges::count(file.sections(), ".debug_info" + suffix, &ElfSection::name) == 1 &&
         !needs_relocation(file) &&
         std::none_of(file.sections().begin(), file.sections().end(), needs_work);
}

DwarfSections::DwarfSections(const ElfFile& file, std::string suffix)
    : plain_(has_plain_dwarf(file, suffix) ? file
                                           : assemble_elf(plain_contents(file, suffix), suffix)),
      suffix_(std::move(suffix)) {}

DwarfSections::DwarfSections(ByName contents, std::string suffix)
    : plain_(assemble_elf(std::move(contents), suffix)), suffix_(std::move(suffix)) {}

Bytes DwarfSections::operator[](const std::string& name) const {
  const ElfSection* section = plain_.section(name + suffix_);
  return section != nullptr ? plain_.content(*section) : Bytes();
}

DwarfReader::DwarfReader(DwarfSections sections) : sections_(std::move(sections)) {
  const std::string_view image = text_of(sections_.plain_file().bytes());
  elf_version(EV_CURRENT);
  elf_.reset(elf_memory(const_cast<char*>(image.data()), image.size()));
  if (elf_) dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
}

std::uint64_t stored_offset(const Dwarf_Attribute& attribute, std::size_t size) {
  std::uint64_t offset = 0;
  std::memcpy(&offset, attribute.valp, std::min(size, sizeof offset));
  return offset;
}

Bytes sized_record(Bytes section, std::uint64_t offset) {
  ByteReader reader(section);
  reader.seek(offset);
  const auto length = reader.read<std::uint32_t>();
  reader.skip(length == 0xffffffff ? reader.read<std::uint64_t>() : length);
  return reader.ok() ? section.subspan(offset, reader.position() - offset) : Bytes();
}

Dwarf_Die root_of(Dwarf_CU* unit) {
  Dwarf_Die root{};
  dwarf_cu_die(unit, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return root;
}

bool go_to_origin(Dwarf_Die* die) {
  Dwarf_Attribute reference;
  return (dwarf_attr(die, DW_AT_abstract_origin, &reference) != nullptr ||
          dwarf_attr(die, DW_AT_specification, &reference) != nullptr) &&
         referenced_entry(&reference, die) != nullptr;
}

// As dwarf_attr_integrate(), which would also look for a .dwo file by itself.
Dwarf_Attribute* find_attribute(Dwarf_Die* die, unsigned name, Dwarf_Attribute* attribute) {
  Dwarf_Die holder = *die;
  for (int step = 0; step < kLongestOriginChain; ++step) {
    if (dwarf_attr(&holder, name, attribute) != nullptr) return attribute;
    if (!go_to_origin(&holder)) break;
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

std::string_view function_name(Dwarf_Die* die) {
  for (const unsigned name : {unsigned{DW_AT_linkage_name}, unsigned{DW_AT_MIPS_linkage_name}}) {
    if (const std::string_view text = text_attribute(die, name); !text.empty()) return text;
  }
  return text_attribute(die, DW_AT_name);
}

}  // namespace oprof
