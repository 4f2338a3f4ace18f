#pragma once

#include <cstdint>
#include <string_view>

#include "libop/image/elf_file.h"

namespace oprof {

struct ElfSymbol {
  const char* name = "";  // A symtab's may end in "@VERSION" or "@@VERSION".
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint8_t type = 0;     // STT_*
  std::uint8_t binding = 0;  // STB_*
  bool defined = false;
  bool hidden_version = false;
  const ElfSection* section = nullptr;  // Null where the file does not say.

  [[nodiscard]] bool is_code() const;
};

// The rows of a file's SHT_SYMTAB or SHT_DYNSYM, whatever its class. It borrows the file.
class ElfSymbols {
 public:
  ElfSymbols(const ElfFile& file, std::uint32_t section_type);

  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] std::string_view names() const { return names_; }  // Their string table.
  [[nodiscard]] ElfSymbol at(std::size_t index) const;  // An undefined one if out of range.

 private:
  void find_without_sections();
  template <typename Row>
  [[nodiscard]] ElfSymbol decode(std::size_t index) const;

  const ElfFile& file_;
  bool dynamic_;
  Bytes rows_;
  std::string_view names_;  // Ends with a NUL.
  Bytes versions_;
  std::size_t count_ = 0;
};

std::string_view without_version(std::string_view name);
// Whether it is "NAME@VERSION". The default version has two signs.
bool names_old_version(std::string_view name);

}  // namespace oprof
