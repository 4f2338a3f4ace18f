// The symbols by which a language runtime's binary is recognised, and its state is found.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace oprof {

class ElfFile;

// Plain data, which the helper writes as it is.
struct RuntimeSymbol {
  std::array<char, 63> padded_name{};
  // It is code that runs scripts, so a script's frames take the place of its own.
  std::uint8_t is_interpreter_loop = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::array<std::byte, 1024> contents{};  // As in the file, without relocations; then zeros.

  [[nodiscard]] std::string_view name() const {
    const std::string_view padded(padded_name.data(), padded_name.size());
    return padded.substr(0, padded.find('\0'));
  }
};

// None for most binaries.
std::vector<RuntimeSymbol> find_runtime_symbols(const ElfFile& binary);

}  // namespace oprof
