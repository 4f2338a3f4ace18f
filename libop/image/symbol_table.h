#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libop/base/nearby_search.h"
#include "libop/image/elf_file.h"
#include "libop/model/catalog.h"

namespace oprof {

struct FunctionSymbol {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;  // Mangled, without a version. It lasts as long as its table.

  bool operator==(const FunctionSymbol&) const = default;
};

// The same, with its name yet to be read: a large binary's lie all over its file.
struct UnreadSymbol {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  const char* name = nullptr;
  bool is_verbatim = false;  // Else a version may follow it.

  [[nodiscard]] FunctionSymbol read() const;
};

struct NameTable {
  const ElfFile* file = nullptr;
  std::uint32_t section_type = 0;  // Of the symbols.
  std::string_view names;
};

// The bounds of the unwind entry that covers an address, as a symbol with no name.
using UnwindBounds = std::function<std::optional<FunctionSymbol>(std::uint64_t address)>;

// Which function holds a link-time address. It joins every source that it is given: symtab,
// dynsym, a debug file or else MiniDebugInfo and Go's table, and PLT stubs, which are called
// NAME@plt. Folded functions have all their names: see function_names.h. Use from one thread at a
// time.
class SymbolTable {
 public:
  // `debug_file` must be known to belong to `binary`. Both are kept alive.
  explicit SymbolTable(const ElfFile& binary, const ElfFile* debug_file = nullptr);
  SymbolTable(SymbolTable&&) = default;  // A copy would point into the original.
  SymbolTable& operator=(SymbolTable&&) = default;

  // Never a symbol that is merely near. One without a size ends with its unwind entry, or else
  // where its instructions do. Where no symbol holds the address, the answer is that of `bounds`.
  [[nodiscard]] std::optional<FunctionSymbol> find(std::uint64_t address,
                                                   const UnwindBounds& bounds = {}) const;

  [[nodiscard]] std::optional<UnreadSymbol> find_unread(std::uint64_t address,
                                                        const UnwindBounds& bounds) const;
  [[nodiscard]] bool has_sized_symbol_around(AddressRange code) const;
  // The starts of the functions with such a name, aliases included. Names are read in file order.
  [[nodiscard]] std::vector<std::uint64_t> addresses_named(bool (*is_wanted)(const char*)) const;
  // Nearly all names lie in these.
  [[nodiscard]] const std::vector<NameTable>& name_tables() const { return name_tables_; }
  [[nodiscard]] NameSource source() const { return source_; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t start_of(std::size_t index) const { return entries_[index].start; }
  // The starts of those that are called: not a function's cold part, nor what may be a label in
  // assembly. In order, and at most so many.
  [[nodiscard]] std::vector<std::uint64_t> entry_points(AddressRange within = {0,
                                                                               ~std::uint64_t{0}},
                                                        std::size_t most = ~std::size_t{0}) const;

 private:
  struct Entry {
    std::uint64_t start = 0;
    const char* name = nullptr;
    std::uint32_t size = 0;
    std::uint8_t traits = 0;
    bool sized = true;    // Else `size` is only how far it may reach.
    bool nested = false;  // An earlier entry reaches past its start.

    [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < size; }
    [[nodiscard]] UnreadSymbol unread() const;
    [[nodiscard]] FunctionSymbol symbol() const { return unread().read(); }
    [[nodiscard]] bool precedes(const Entry& other) const;
  };

  void add_symbols(const ElfFile& file, std::uint32_t section_type, NameSource source);
  void merge_entries_from(std::size_t first);
  void drop_repeated_exports(std::size_t first);
  void add_plt_stubs(const ElfFile& binary);
  const char* name_with_folded(std::size_t index);
  void remove_aliases();
  [[nodiscard]] std::uint64_t measured_size(const Entry& entry) const;
  [[nodiscard]] const Entry* entry_at(std::uint64_t address) const;

  std::deque<ElfFile> files_;
  std::vector<NameTable> name_tables_;
  bool has_go_names_ = false;
  std::deque<std::string> made_names_;
  std::vector<Entry> entries_;  // By start.
  NearbySearch search_;
  NameSource source_ = NameSource::kNone;
  bool names_local_code_ = false;  // Else functions without a symbol are to be expected.
  mutable std::unordered_map<std::uint64_t, std::uint64_t> measured_sizes_;  // By start.
};

// One of the names that a file gives to code or data.
struct NamedSymbol {
  std::string_view name;  // Mangled, without a version. It lasts as long as the file.
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool is_function = false;
  bool is_ifunc = false;        // The address is its resolver's, which runs once, at load time.
  bool is_old_version = false;  // New programs do not link to it.
};

// Everything that the file defines, aliases included, for finding a name. A debug file has more.
std::vector<NamedSymbol> defined_symbols(const ElfFile& file);

}  // namespace oprof
