#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "libop/image/elf_file.h"

namespace oprof {

// Entries are not read beyond these.
inline constexpr int kDeepestScope = 1024;
inline constexpr int kLongestOriginChain = 16;

// Whether libdw can read it where it lies. `suffix` is ".dwo" for split DWARF.
bool has_plain_dwarf(const ElfFile& file, const std::string& suffix = {});

// The sections that lines and inlines come from, as an ELF file in which they are plain: unpacked
// and relocated. That is the file itself where they already are so, else a copy in memory. Given
// a packed file, libdw would unpack what we never read (half of libc's), and may refuse zstd.
class DwarfSections {
 public:
  using ByName = std::map<std::string, std::string>;

  // `suffix` is ".dwo" for split DWARF. The names here are without it.
  explicit DwarfSections(const ElfFile& file, std::string suffix = {});
  explicit DwarfSections(ByName contents, std::string suffix = {});

  [[nodiscard]] const ElfFile& plain_file() const { return plain_; }
  [[nodiscard]] Bytes operator[](const std::string& name) const;

 private:
  ElfFile plain_;
  std::string suffix_;
};

// libdw's handle on such sections. It is given no path or descriptor, and opens no other file.
class DwarfReader {
 public:
  explicit DwarfReader(DwarfSections sections);

  [[nodiscard]] const DwarfSections& sections() const { return sections_; }
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }  // Null if they are unusable.

 private:
  DwarfSections sections_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// The attribute's value as it is stored, an offset of `size` bytes, which libdw does not follow.
std::uint64_t stored_offset(const Dwarf_Attribute& attribute, std::size_t size);

// A unit or a line table, which starts with its length. Empty if that is out of bounds.
Bytes sized_record(Bytes section, std::uint64_t offset);

Dwarf_Die root_of(Dwarf_CU* unit);
// Goes to the entry that this one is an instance or the definition of. False if there is none.
bool go_to_origin(Dwarf_Die* die);

// An attribute of the entry, or of the one that it is an instance of. Null, empty or 0 if none.
Dwarf_Attribute* find_attribute(Dwarf_Die* die, unsigned name, Dwarf_Attribute* attribute);
std::string_view text_attribute(Dwarf_Die* die, unsigned name);
std::uint64_t number_attribute(Dwarf_Die* die, unsigned name);
// Mangled, where it has that.
std::string_view function_name(Dwarf_Die* die);

}  // namespace oprof
