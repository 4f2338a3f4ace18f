#include "annotate/disassembly/address_names.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

namespace oprof {

AddressNames::AddressNames(Binary& binary, Demangling demangling)
    : file_(*binary.file()),
      debug_file_(file_.section_of_type(SHT_SYMTAB) == nullptr ? binary.debug_file() : nullptr),
      demangling_(demangling),
      functions_(file_, debug_file_) {}

std::optional<FunctionSymbol> AddressNames::data_at(std::uint64_t address) {
  if (!data_) {
    data_ = defined_symbols(debug_file_ != nullptr ? *debug_file_ : file_);
    std::erase_if(*data_, [](const NamedSymbol& symbol) { return symbol.is_function; });
    // Of aliases the shortest goes last, where the search lands.
    std::sort(data_->begin(), data_->end(), [](const NamedSymbol& a, const NamedSymbol& b) {
      return a.address != b.address ? a.address < b.address : a.name.size() > b.name.size();
    });
  }
  auto symbol = std::partition_point(data_->begin(), data_->end(), [&](const NamedSymbol& each) {
    return each.address <= address;
  });
  if (symbol == data_->begin()) return std::nullopt;
  --symbol;
  if (address - symbol->address >= symbol->size) return std::nullopt;
  return FunctionSymbol{symbol->address, symbol->size, symbol->name};
}

std::string AddressNames::write(std::uint64_t address) {
  const std::optional<FunctionSymbol> symbol =
      file_.code_section_at(address) != nullptr || file_.sections().empty()
          ? functions_.find(address)
          : data_at(address);
  if (!symbol) return fmt::format("{:x}", address);
  const std::uint64_t offset = address - symbol->start;
  return fmt::format("{:x} <{}{}>", address, demangle(symbol->name, demangling_),
                     offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

}  // namespace oprof
