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
  [[nodiscard]] const std::vector<AddressRange>& functions() const { return functions_; }
  [[nodiscard]] const AddressRange* function_at(std::uint64_t address) const;
  void rows_of(std::size_t function, const Architecture& cpu, std::vector<RuleRow>& rows) const;

 private:
  struct Source {
    const CallFrames* frames = nullptr;
    const Fde* entry = nullptr;
    const GoFunction* go = nullptr;  // In place of those two.
  };

  const ElfFile& binary_;
  std::vector<GoFunction> go_;
  std::string unpacked_;
  CallFrames eh_frame_;
  CallFrames debug_frame_;
  std::vector<AddressRange> functions_;
  NearbySearch search_;
  std::vector<Source> sources_;  // Of each function.
};

// Rules for all of a binary's code: from its entries, and elsewhere from its instructions.
// `named` lists the functions of `symbols`.
RuleTableBuilder make_rules(const ElfFile& binary, const BinaryFrames& frames,
                            const SymbolTable& symbols, const BinaryTables& named);

}  // namespace oprof
