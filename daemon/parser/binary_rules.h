#pragma once

#include <string>
#include <vector>

#include "daemon/parser/parsed_binary.h"
#include "libop/base/nearby_search.h"
#include "libop/cfi/call_frames.h"
#include "libop/image/elf_file.h"

namespace oprof {

// A binary's unwind entries: those of .eh_frame, and of .debug_frame where that has none.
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
  };

  std::string unpacked_;
  CallFrames eh_frame_;
  CallFrames debug_frame_;
  std::vector<AddressRange> functions_;
  NearbySearch search_;
  std::vector<Source> sources_;  // Of each function.
};

// Rules for all of a binary's code: from its entries, and elsewhere from its instructions.
// `named` gives the functions that have symbols.
RuleTableBuilder make_rules(const ElfFile& binary, const BinaryFrames& frames,
                            const BinaryTables& named);

}  // namespace oprof
