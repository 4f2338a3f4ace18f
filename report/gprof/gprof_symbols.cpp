#include "report/gprof/gprof_symbols.h"

#include <elf.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libop/base/text.h"
#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

// A local name may have no "$", and no suffix but ".N", ".clone.N" and ".constprop.N".
bool gprof_reads(const ElfSymbol& symbol) {
  if (symbol.type == STT_GNU_IFUNC) return false;
  if (symbol.binding != STB_LOCAL) return true;
  const std::string_view name = symbol.name;
  const std::vector<std::string_view> parts = split(name, '.');
  return name.find('$') == std::string_view::npos &&
         std::all_of(parts.begin() + 1, parts.end(), [](std::string_view part) {
           return part == "clone" || part == "constprop" || parse_unsigned(part, 10);
         });
}

struct TableFunction {
  std::string_view name;
  FunctionRange range;
  std::size_t source_file = 0;  // Static functions of several files may have one name.
};

using FunctionsByName = std::unordered_multimap<std::string_view, TableFunction>;

std::optional<FunctionRange> parent_of(const TableFunction& part, const FunctionsByName& known) {
  std::string_view name = part.name;
  for (std::size_t dot = 0; (dot = name.rfind('.')) != std::string_view::npos;) {
    name = name.substr(0, dot);
    const auto [first, last] = known.equal_range(name);
    for (auto each = first; each != last; ++each) {
      if (each->second.source_file == part.source_file) return each->second.range;
    }
    for (auto each = first; each != last; ++each) {
      if (each->second.source_file == 0) return each->second.range;
    }
  }
  return std::nullopt;
}

}  // namespace

GprofSymbols::GprofSymbols(const ElfFile& file) {
  FunctionsByName known;
  std::vector<TableFunction> passed_over;
  const ElfSymbols symbols(file, SHT_SYMTAB);
  std::size_t source_file = 0;
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    // The linker lists the hidden functions, which it has made local, under a file without a name.
    if (symbol.type == STT_FILE) source_file = *symbol.name == '\0' ? 0 : index;
    if (!symbol.is_code() || *symbol.name == '\0') continue;
    const bool is_static = symbol.binding == STB_LOCAL;
    const TableFunction function{
        symbol.name,
        {symbol.address, symbol.address + std::max<std::uint64_t>(symbol.size, 2)},
        is_static ? source_file : 0};
    if (gprof_reads(symbol)) {
      known.emplace(function.name, function);
      charged_[symbol.address] = function.range;
      lowest_ = std::min(lowest_, symbol.address);
    } else {
      passed_over.push_back(function);
    }
  }
  for (const TableFunction& part : passed_over) {
    if (const auto parent = parent_of(part, known)) charged_.emplace(part.range.start, *parent);
  }
}

std::optional<FunctionRange> GprofSymbols::charged_for(std::uint64_t start) const {
  const auto found = charged_.find(start);
  return found == charged_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace oprof
