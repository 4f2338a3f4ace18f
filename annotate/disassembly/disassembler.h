#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

struct Instruction {
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  std::string text;  // Not yet printable(). aarch64's has a tab after the mnemonic.
};

// How to write an address that an instruction refers to, such as "1030 <puts@plt>".
using AddressWriter = std::function<std::string(std::uint64_t address)>;

class Disassembler {
 public:
  virtual ~Disassembler() = default;

  // The instructions that start in the first `length` bytes of `code`, without a gap between.
  virtual std::vector<Instruction> decode(Bytes code, std::size_t length, std::uint64_t address,
                                          const AddressWriter& write_address) = 0;
};

// `machine` is ELF's, and `options` are those of objdump -M. Each is null if it is not installed
// for that CPU.
std::unique_ptr<Disassembler> opcodes_disassembler(std::uint16_t machine,
                                                   const std::string& options);
std::unique_ptr<Disassembler> objdump_disassembler(std::uint16_t machine,
                                                   const std::string& options);

}  // namespace oprof
