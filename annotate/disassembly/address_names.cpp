#include "annotate/disassembly/address_names.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

namespace oprof {

AddressNames::AddressNames(Binary& binary, Demangling demangling)
    : image_(binary.image()),
      file_(*binary.file()),
      debug_file_(file_.section_of_type(SHT_SYMTAB) == nullptr ? binary.debug_file() : nullptr),
      demangling_(demangling),
      functions_(file_, debug_file_) {}

void AddressNames::add_recorded(const Catalog& catalog) {
  const std::pair symbols(catalog.symbols.data(), catalog.symbols.size());
  if (file_.present().empty() || std::exchange(last_added_, symbols) == symbols) return;
  for (const Symbol& symbol : catalog.symbols) {
    if (symbol.size != 0 && !symbol.name.empty() &&
        catalog.images[symbol.image].content_id == image_.content_id) {
      recorded_.try_emplace(symbol.start, symbol);
    }
  }
}

std::optional<FunctionSymbol> AddressNames::function_at(std::uint64_t address) {
  if (std::optional<FunctionSymbol> found = functions_.find(address)) return found;
  const auto after = recorded_.upper_bound(address);
  if (after == recorded_.begin()) return std::nullopt;
  const Symbol& symbol = std::prev(after)->second;
  if (address - symbol.start >= symbol.size) return std::nullopt;
  return FunctionSymbol{symbol.start, symbol.size, symbol.name};
}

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
      file_.code_section_at(address) != nullptr || file_.sections().empty() ? function_at(address)
                                                                            : data_at(address);
  if (!symbol) return fmt::format("{:x}", address);
  const std::uint64_t offset = address - symbol->start;
  return fmt::format("{:x} <{}{}>", address, demangle(symbol->name, demangling_),
                     offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

}  // namespace oprof
