#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "libop/image/elf_file.h"

namespace oprof {

// The sections that lines and inlines come from, unpacked and relocated.
class DwarfSections {
 public:
  using ByName = std::map<std::string, Bytes>;

  // `suffix` is ".dwo" for split DWARF. The names here are without it.
  explicit DwarfSections(ElfFile file, const std::string& suffix = {});
  DwarfSections(const DwarfSections&) = delete;
  DwarfSections& operator=(const DwarfSections&) = delete;

  [[nodiscard]] const ElfFile& file() const { return file_; }
  [[nodiscard]] const ByName& all() const { return sections_; }
  [[nodiscard]] Bytes operator[](const std::string& name) const;

 private:
  ElfFile file_;
  std::deque<std::string> buffers_;
  ByName sections_;
};

// libdw, reading sections that we lend it. Given the file itself, it would unpack sections that
// we never read (half of libc's), refuse zstd, leave a module unrelocated, and open other files
// by path without checking them.
class DwarfReader {
 public:
  explicit DwarfReader(const DwarfSections::ByName& sections, const std::string& suffix = {});
  DwarfReader(const DwarfReader&) = delete;
  DwarfReader& operator=(const DwarfReader&) = delete;

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }  // Null if they are unusable.

 private:
  std::string headers_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// An attribute of the entry, or of the one that it is an instance of. Null, empty or 0 if none.
Dwarf_Attribute* find_attribute(Dwarf_Die* die, unsigned name, Dwarf_Attribute* attribute);
std::string_view text_attribute(Dwarf_Die* die, unsigned name);
std::uint64_t number_attribute(Dwarf_Die* die, unsigned name);

}  // namespace oprof
