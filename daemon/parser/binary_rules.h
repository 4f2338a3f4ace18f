#pragma once

#include <string>
#include <vector>

#include "daemon/parser/parsed_binary.h"
#include "libop/base/nearby_search.h"
#include "libop/cfi/call_frames.h"
#include "libop/image/go_functions.h"
#include "libop/image/symbol_table.h"

namespace oprof {

// A binary's unwind entries: those of Go's table, of .eh_frame, and else of .debug_frame.
class BinaryFrames {
 public:
  BinaryFrames(const ElfFile& binary, const ElfFile* debug_file);
  BinaryFrames(const BinaryFrames&) = delete;
  BinaryFrames& operator=(const BinaryFrames&) = delete;

  // Sorted and disjoint.
  [[nodiscard]] const std::vector<Fde>& functions() const { return functions_; }
  [[nodiscard]] const AddressRange* function_at(std::uint64_t address) const;
  [[nodiscard]] std::optional<FunctionSymbol> bounds_at(std::uint64_t address) const;  // The same.
  void rows_of(const Fde& function, const Architecture& cpu, std::vector<RuleRow>& rows) const;
  // Frees those that lie within a symbol with a size, and so bound no function of their own.
  void drop_named(const SymbolTable& symbols);

 private:
  enum Source : std::uint32_t { kEhFrame, kDebugFrame, kGoTable };

  const ElfFile& binary_;
  std::vector<GoFunction> go_;
  std::string unpacked_;
  CallFrames eh_frame_;
  CallFrames debug_frame_;
  std::vector<Fde> functions_;  // The offset of one of Go's is its place in `go_`.
  NearbySearch search_;
};

// Rules for all of a binary's code: from its entries, and elsewhere from its instructions.
PackedRules make_rules(const ElfFile& binary, const BinaryFrames& frames,
                       const SymbolTable& symbols);

}  // namespace oprof
