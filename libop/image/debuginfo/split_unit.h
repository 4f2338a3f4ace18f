// -gsplit-dwarf leaves lines and addresses in the binary, as a skeleton unit, and moves functions
// and inlines to a .dwo file, or to a .dwp package of many. libdw joins the halves only for a
// .dwo that still lies where it was built, so we join them here.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "libop/cfi/rule.h"
#include "libop/image/dwarf/dwarf_file.h"

namespace oprof {

// What a skeleton says of its other half.
struct Skeleton {
  std::uint64_t id = 0;
  std::uint16_t version = 0;
  std::uint8_t address_size = 0;
  std::uint8_t offset_size = 0;
  std::uint64_t base_address = 0;
  std::string dwo_name;
  Bytes addresses;  // Its part of .debug_addr.
  Bytes ranges;     // Before DWARF 5, its part of .debug_ranges.

  // Nothing for an ordinary unit.
  static std::optional<Skeleton> of(Dwarf_Die* unit, const DwarfSections& sections);
};

// A .dwo or .dwp file.
struct SplitFile {
  explicit SplitFile(const ElfFile& file);

  DwarfSections sections;
  std::string index;  // Where a package has each unit. Empty for a .dwo file.
};

class SplitUnit {
 public:
  // Null unless the file holds the skeleton's unit.
  static std::unique_ptr<SplitUnit> open(const Skeleton& skeleton, const SplitFile& file);
  SplitUnit(Skeleton skeleton, DwarfSections sections);

  Dwarf_Die* root() { return &root_; }
  [[nodiscard]] std::vector<AddressRange> ranges_of(Dwarf_Die* die) const;

 private:
  [[nodiscard]] std::uint64_t address(std::uint64_t index) const;
  [[nodiscard]] std::vector<AddressRange> old_range_list(std::uint64_t offset) const;
  [[nodiscard]] std::vector<AddressRange> range_list(std::uint64_t offset) const;

  Skeleton skeleton_;
  DwarfReader reader_;
  Bytes range_lists_;
  Dwarf_Die root_{};
};

}  // namespace oprof
