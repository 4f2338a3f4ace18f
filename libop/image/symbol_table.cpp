#include "libop/image/symbol_table.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <span>
#include <tuple>

#include "libop/cfi/routine_size.h"
#include "libop/image/elf_symbols.h"
#include "libop/image/function_names.h"
#include "libop/image/go_functions.h"
#include "libop/image/plt.h"

namespace oprof {
namespace {

enum Trait : std::uint8_t {
  kLocal = 1,
  kWeak = 2,
  kUntyped = 4,
  kIfunc = 8,
  kOldVersion = 16,
  kVerbatim = 32,  // An "@" in its name starts no version.
};

std::uint8_t traits_of(const ElfSymbol& symbol) {
  return (symbol.binding == STB_LOCAL ? kLocal : 0) | (symbol.binding == STB_WEAK ? kWeak : 0) |
         (symbol.type == STT_NOTYPE ? kUntyped : 0) | (symbol.type == STT_GNU_IFUNC ? kIfunc : 0) |
         (symbol.hidden_version ? kOldVersion : 0);
}

// The lowest is the name that a programmer calls: free, not cfree, __libc_free or __GI___libc_free.
auto alias_rank(std::uint8_t traits, std::string_view versioned) {
  const std::string_view name = without_version(versioned);
  const bool old = (traits & kOldVersion) != 0 || names_old_version(versioned);
  // The vdso's clock_gettime would pass for the C library's, which calls it.
  const bool plain = !name.starts_with("__vdso_");
  return std::tuple(plain, traits & kUntyped, traits & kLocal, old, name.starts_with("__GI_"),
                    name.find_first_not_of('_'), traits & kWeak, name.size(), name);
}

std::uint32_t clamped_size(std::uint64_t size) {
  return std::min<std::uint64_t>(size, std::numeric_limits<std::uint32_t>::max());
}

}  // namespace

FunctionSymbol UnreadSymbol::read() const {
  const std::string_view text = name != nullptr ? name : "";
  return {start, size, is_verbatim ? text : without_version(text)};
}

UnreadSymbol SymbolTable::Entry::unread() const {
  return {start, size, name, (traits & kVerbatim) != 0};
}

// By address, and the best alias first. The code at an IFUNC's address is its resolver's, so the
// resolver's own name comes before it.
bool SymbolTable::Entry::precedes(const Entry& other) const {
  if (start != other.start) return start < other.start;
  if (sized != other.sized) return sized;
  if (size != other.size) return size > other.size;
  if (((traits ^ other.traits) & kIfunc) != 0) return (traits & kIfunc) == 0;
  return alias_rank(traits, name) < alias_rank(other.traits, other.name);
}

SymbolTable::SymbolTable(const ElfFile& binary, const ElfFile* debug_file) {
  files_.push_back(binary);
  // Room that stays unused costs no page, while growing would hold the entries twice.
  const auto rows = [](const ElfFile& file) {
    return ElfSymbols(file, SHT_DYNSYM).size() + ElfSymbols(file, SHT_SYMTAB).size();
  };
  entries_.reserve(2 * rows(binary) + (debug_file != nullptr ? rows(*debug_file) : 0));
  add_symbols(files_.back(), SHT_SYMTAB, NameSource::kSymbolTable);
  if (debug_file != nullptr) {
    files_.emplace_back(*debug_file).move_to(binary);
    add_symbols(files_.back(), SHT_SYMTAB, NameSource::kDebugFile);
  }
  if (source_ < NameSource::kSymbolTable) {
    if (std::optional<ElfFile> mini = binary.mini_debug_info()) {
      add_symbols(files_.emplace_back(std::move(*mini)), SHT_SYMTAB, NameSource::kMiniDebugInfo);
    }
    for (const GoFunction& function : go_functions(files_.front())) {
      entries_.push_back(
          {function.start, function.name.data(), clamped_size(function.size), kVerbatim});
      source_ = NameSource::kSymbolTable;
      has_go_names_ = true;
    }
  }
  merge_entries_from(0);
  const std::size_t without_exports = entries_.size();
  add_symbols(files_.front(), SHT_DYNSYM, NameSource::kDynamicSymbols);
  drop_repeated_exports(without_exports);
  merge_entries_from(without_exports);
  const std::size_t without_stubs = entries_.size();
  add_plt_stubs(files_.front());
  merge_entries_from(without_stubs);
  remove_aliases();
}

// Those before `first` are in order already.
void SymbolTable::merge_entries_from(std::size_t first) {
  const auto in_order = [](const Entry& a, const Entry& b) { return a.precedes(b); };
  const auto middle = entries_.begin() + static_cast<std::ptrdiff_t>(first);
  std::sort(middle, entries_.end(), in_order);
  std::inplace_merge(entries_.begin(), middle, entries_.end(), in_order);
}

// A program that is not stripped lists its exports twice. To find that out by their names takes a
// sixth of the time for node, and a second string table a third of the room.
void SymbolTable::drop_repeated_exports(std::size_t first) {
  constexpr std::ptrdiff_t kAliasesSearched = 256;
  const std::span<const Entry> listed(entries_.data(), first);
  const auto is_repeated = [&](const Entry& exported) {
    const auto from = std::ranges::lower_bound(listed, exported.start, {}, &Entry::start);
    const auto to = from + std::min(listed.end() - from, kAliasesSearched);
    return std::any_of(from, to, [&](const Entry& entry) {
      return entry.start == exported.start && entry.size == exported.size &&
             entry.traits == (exported.traits & ~kOldVersion);
    });
  };
  const std::size_t all = entries_.size();
  entries_.erase(std::remove_if(entries_.begin() + std::ssize(listed), entries_.end(), is_repeated),
                 entries_.end());
  if (all != first && entries_.size() == first) name_tables_.pop_back();
}

void SymbolTable::add_symbols(const ElfFile& file, std::uint32_t section_type, NameSource source) {
  const ElfSymbols symbols(file, section_type);
  if (symbols.size() != 0) name_tables_.push_back({&file, section_type, symbols.names()});
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (!symbol.is_code()) continue;
    const ElfSection* section = symbol.section;
    // mold names its stubs in its own way, and lld puts an IFUNC's symbol on its stub.
    if (section != nullptr ? is_plt_section(*section) : symbol.size == 0) continue;
    // That is no assembly, but a function that cannot be reached. The code there is the next one's.
    if (symbol.size == 0 && is_mangled(symbol.name)) continue;
    const std::uint64_t size =
        symbol.size != 0 ? symbol.size : section->size - (symbol.address - section->address);
    entries_.push_back(
        {symbol.address, symbol.name, clamped_size(size), traits_of(symbol), symbol.size != 0});
    source_ = std::max(source_, source);
    names_local_code_ |= symbol.binding == STB_LOCAL;
  }
}

void SymbolTable::add_plt_stubs(const ElfFile& binary) {
  constexpr std::size_t kLongestName = 4096;
  const auto symbol_count = static_cast<std::ptrdiff_t>(entries_.size());
  const auto ifunc_name = [&](std::uint64_t resolver) {
    const auto last = entries_.begin() + symbol_count;
    auto alias = std::partition_point(entries_.begin(), last,
                                      [&](const Entry& entry) { return entry.start < resolver; });
    std::string_view name;
    for (; alias != last && alias->start == resolver; ++alias) {
      if ((alias->traits & kIfunc) != 0) return std::string(alias->symbol().name);
      if (name.empty()) name = alias->symbol().name;
    }
    return name.empty() ? fmt::format("*ABS*+{:#x}", resolver) : std::string(name);
  };
  for (const PltStub& stub : find_plt_stubs(binary)) {
    if (stub.target.size() > kLongestName || (stub.target.empty() && stub.resolver == 0)) continue;
    const std::string& name = made_names_.emplace_back(
        (stub.target.empty() ? ifunc_name(stub.resolver) : std::string(stub.target)) + "@plt");
    entries_.push_back({stub.start, name.c_str(), clamped_size(stub.size), kVerbatim});
  }
}

// Of the aliases that follow the entry, those of other functions join its name.
const char* SymbolTable::name_with_folded(std::size_t index) {
  constexpr std::size_t kMostNames = 256;
  constexpr std::size_t kMostBytes = 16 << 10;
  const Entry& best = entries_[index];
  const auto may_be_folded = [&](const Entry& entry) {
    // C libraries make their aliases weak, or give an exported function a reserved name inside.
    const bool internal = (entry.traits & ~best.traits & kLocal) != 0 && entry.name[0] == '_';
    const bool alias = ((entry.traits & kWeak) != 0 || internal) && !is_mangled(entry.name);
    return entry.sized && entry.size == best.size && !alias && !names_old_version(entry.name) &&
           (entry.traits & (kUntyped | kIfunc | kOldVersion | kVerbatim)) == 0;
  };
  std::vector<std::string_view> names;
  std::string joined;
  while (++index < entries_.size() && entries_[index].start == best.start &&
         names.size() < kMostNames) {
    if (!may_be_folded(entries_[index]) || !may_be_folded(best)) continue;
    if (names.empty()) names.push_back(best.symbol().name);
    const std::string_view name = entries_[index].symbol().name;
    if (names.front().size() + joined.size() + kFoldedSeparator.size() + name.size() <=
            kMostBytes &&
        std::ranges::all_of(
            names, [&](std::string_view other) { return are_distinct_functions(name, other); })) {
      names.push_back(name);
      joined.append(kFoldedSeparator).append(name);
    }
  }
  return joined.empty() ? best.name
                        : made_names_.emplace_back(joined.insert(0, names.front())).c_str();
}

// Drops the lesser aliases, and labels within functions. Ends a sizeless symbol at the next one.
void SymbolTable::remove_aliases() {
  std::size_t kept = 0;
  std::uint64_t reach = 0;  // Of the sized entries so far.
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    Entry entry = entries_[index];
    Entry* previous = kept > 0 ? &entries_[kept - 1] : nullptr;
    entry.nested = entry.start < reach;
    if (previous != nullptr && previous->start == entry.start) continue;
    if (entry.nested && !entry.sized) continue;
    if (previous != nullptr && !previous->sized && previous->holds(entry.start)) {
      previous->size = entry.start - previous->start;
    }
    if (entry.sized) reach = std::max(reach, entry.start + entry.size);
    entry.name = name_with_folded(index);
    entries_[kept++] = entry;
  }
  entries_.resize(kept);
}

const SymbolTable::Entry* SymbolTable::entry_at(std::uint64_t address) const {
  auto entry =
      search_.partition_point(entries_, [&](const Entry& each) { return each.start <= address; });
  while (entry != entries_.begin()) {
    if ((--entry)->holds(address)) return &*entry;
    if (!entry->nested) break;
  }
  return nullptr;
}

std::uint64_t SymbolTable::measured_size(const Entry& entry) const {
  const auto [known, fresh] =
      measured_sizes_.try_emplace(entry.start, names_local_code_ ? entry.size : 0);
  const Architecture* cpu = architecture_of(files_.front().machine());
  if (fresh && cpu != nullptr) {
    const Bytes code = files_.front().bytes_at(entry.start);
    if (code.size() >= entry.size)
      known->second = routine_size(code.first(entry.size), *cpu, names_local_code_);
  }
  return known->second;
}

std::optional<FunctionSymbol> SymbolTable::find(std::uint64_t address,
                                                const UnwindBounds& bounds) const {
  const std::optional<UnreadSymbol> found = find_unread(address, bounds);
  return found ? std::optional(found->read()) : std::nullopt;
}

std::optional<UnreadSymbol> SymbolTable::find_unread(std::uint64_t address,
                                                     const UnwindBounds& bounds) const {
  const Entry* entry = entry_at(address);
  if (entry != nullptr && entry->sized) return entry->unread();
  const std::optional<FunctionSymbol> here = bounds ? bounds(address) : std::nullopt;
  const auto unnamed = here ? std::optional(UnreadSymbol{here->start, here->size}) : std::nullopt;
  if (entry == nullptr) return unnamed;

  // Stripped functions may lie between a sizeless symbol and the next. Unwind entries tell, and
  // where there are none, its instructions do.
  const std::optional<FunctionSymbol> own = bounds ? bounds(entry->start) : std::nullopt;
  if (here != own) return unnamed;
  UnreadSymbol symbol = entry->unread();
  symbol.size =
      own ? std::min(symbol.size, own->start + own->size - symbol.start) : measured_size(*entry);
  return address - symbol.start < symbol.size ? std::optional(symbol) : std::nullopt;
}

bool SymbolTable::has_sized_symbol_around(AddressRange code) const {
  const Entry* entry = entry_at(code.start);
  return entry != nullptr && entry->sized && entry->holds(code.end - 1);
}

std::vector<std::uint64_t> SymbolTable::addresses_named(bool (*is_wanted)(const char*)) const {
  std::set<std::uint64_t> found;
  for (const NameTable& table : name_tables_) {
    const ElfSymbols symbols(*table.file, table.section_type);
    for (std::size_t index = 0; index < symbols.size(); ++index) {
      const ElfSymbol symbol = symbols.at(index);
      if (is_wanted(symbol.name) && symbol.is_code()) found.insert(symbol.address);
    }
  }
  for (std::size_t index = 0; has_go_names_ && index < entries_.size(); ++index) {
    if (is_wanted(entries_[index].name)) found.insert(entries_[index].start);
  }
  return {found.begin(), found.end()};
}

std::vector<std::uint64_t> SymbolTable::entry_points(AddressRange within, std::size_t most) const {
  std::vector<std::uint64_t> found;
  auto entry = search_.partition_point(
      entries_, [&](const Entry& each) { return each.start < within.start; });
  for (; entry != entries_.end() && entry->start < within.end && found.size() < most; ++entry) {
    const bool is_local = (entry->traits & kLocal) != 0;
    const bool may_be_label = is_local && !entry->sized && (entry->traits & kUntyped) != 0;
    const bool is_piece = is_local && is_split_off(entry->symbol().name);
    if (!may_be_label && !is_piece) found.push_back(entry->start);
  }
  return found;
}

std::vector<NamedSymbol> defined_symbols(const ElfFile& file) {
  std::vector<NamedSymbol> found;
  for (const std::uint32_t table : {SHT_DYNSYM, SHT_SYMTAB}) {
    const ElfSymbols symbols(file, table);
    for (std::size_t index = 0; index < symbols.size(); ++index) {
      const ElfSymbol symbol = symbols.at(index);
      const bool code = symbol.is_code();
      if (!code && !(symbol.defined && symbol.type == STT_OBJECT)) continue;
      found.push_back({without_version(symbol.name), symbol.address, symbol.size, code,
                       symbol.type == STT_GNU_IFUNC,
                       symbol.hidden_version || names_old_version(symbol.name)});
    }
  }
  return found;
}

}  // namespace oprof
