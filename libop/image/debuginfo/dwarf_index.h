#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "libop/image/debuginfo/dwarf_companions.h"
#include "libop/image/debuginfo/source_line.h"
#include "libop/image/dwarf/unit_map.h"

namespace oprof {

// Lines and inlines by link-time address. Each compilation unit is read once, when first asked
// about, into a table: libdw's own search for scopes walks the unit again for every address.
class DwarfIndex {
 public:
  DwarfIndex(const ElfFile& file, DwarfCompanions companions);
  DwarfIndex(const DwarfIndex&) = delete;
  DwarfIndex& operator=(const DwarfIndex&) = delete;

  [[nodiscard]] bool empty() const { return units_.empty(); }
  SourceLine line_at(std::uint64_t address);
  std::vector<SourceFrame> frames_at(std::uint64_t address);
  SourceLine function_line(std::uint64_t address);
  std::string source_md5(std::string_view file);
  std::vector<ImagePart> companion_files();

 private:
  static constexpr std::int32_t kNoScope = -1;

  // A function, or one inlined into `parent`.
  struct Scope {
    Dwarf_Die die;
    std::int32_t parent = kNoScope;
    std::optional<SourceFrame> call;  // Its name, and the line in `parent` that calls it.
  };
  struct Unit {
    Dwarf_Die die;
    std::optional<std::unique_ptr<SplitUnit>> split;  // Empty until it has been looked for.
    bool lines_read = false;
    bool scopes_read = false;
    std::vector<Scope> scopes;
    std::map<std::uint64_t, std::int32_t> innermost;  // From each address until the next.
  };

  Unit* unit_at(std::uint64_t address);
  SplitUnit* split_half(Unit& unit);
  void read_scopes(Unit& unit, Dwarf_Die* parent, std::int32_t enclosing, int depth);
  std::int32_t scope_at(Unit& unit, std::uint64_t address);
  SourceLine position(Unit& unit, Dwarf_Die* die, unsigned file_attribute, unsigned line_attribute);
  std::string_view full_path(Dwarf_Die* unit, const char* name);

  DwarfCompanions companions_;
  const DwarfDamage on_damage_ = [this](std::string_view what) {
    companions_.warn_of_damage(what);
  };
  ElfFile file_;
  std::optional<DwarfReader> shared_reader_;
  DwarfReader reader_;
  std::vector<Unit> units_;
  std::vector<UnitMap::Row> ranges_;
  std::unordered_set<std::string> paths_;
  std::unordered_map<const char*, std::string_view> path_by_name_;
  std::vector<Dwarf_Die> unsummed_units_;  // Those with lines read, but not yet checksums.
  std::unordered_map<std::string_view, std::string> md5_by_path_;
};

}  // namespace oprof
