#include "libop/image/debuginfo/dwarf_index.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/line_checksums.h"

namespace oprof {
namespace {

constexpr unsigned kDiscriminatorAttribute = 0x2136;  // GNU's, which libdw does not name.

// So that a header is one file, however each unit reached it.
std::string without_dots(const std::string& path) {
  std::vector<std::string> parts;
  const bool absolute = path.starts_with('/');
  for (const std::string_view part : split(path, '/')) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != "." && !(part == ".." && absolute)) {
      parts.emplace_back(part);
    }
  }
  std::string plain = (absolute ? "/" : "") + join(parts, "/");
  // After a symbolic link, ".." is not the directory that the path shows.
  const bool misleads = absolute && path.find("/../") != std::string::npos && !path_exists(plain) &&
                        path_exists(path);
  return misleads ? real_path(path).value_or(path) : plain;
}

void assign_range(std::map<std::uint64_t, std::int32_t>& map, AddressRange range,
                  std::int32_t value, std::int32_t blank) {
  const auto after = map.upper_bound(range.end);
  const std::int32_t resumed = after == map.begin() ? blank : std::prev(after)->second;
  map.erase(map.lower_bound(range.start), after);
  map.emplace_hint(map.emplace_hint(after, range.end, resumed), range.start, value);
}

}  // namespace

DwarfIndex::DwarfIndex(const ElfFile& file, DwarfCompanions companions)
    : companions_(std::move(companions)), file_(file), reader_(DwarfSections(file)) {
  if (reader_.get() == nullptr) return;
  // Without a shared file it gets an empty one, or libdw would open whatever path the link names.
  if (const auto shared = companions_.shared_file(file))
    shared_reader_.emplace(DwarfSections(*shared));
  if (!shared_reader_ || shared_reader_->get() == nullptr) {
    shared_reader_.emplace(DwarfSections(DwarfSections::ByName()));
  }
  dwarf_setalt(reader_.get(), shared_reader_->get());
  UnitMap map = map_units(reader_, file_, on_damage_);
  for (const Dwarf_Die& root : map.roots) units_.push_back({root});
  ranges_ = std::move(map.rows);
}

DwarfIndex::Unit* DwarfIndex::unit_at(std::uint64_t address) {
  const auto range = std::partition_point(
      ranges_.begin(), ranges_.end(), [&](const UnitMap::Row& r) { return r.code.end <= address; });
  return range != ranges_.end() && range->code.start <= address ? &units_[range->unit] : nullptr;
}

SplitUnit* DwarfIndex::split_half(Unit& unit) {
  if (!unit.split) {
    const std::optional<Skeleton> skeleton = Skeleton::of(&unit.die, reader_.sections());
    const std::string directory(text_attribute(&unit.die, DW_AT_comp_dir));
    unit.split = skeleton ? companions_.split_unit(*skeleton, directory) : nullptr;
  }
  return unit.split->get();
}

// A caller's ranges are assigned before those inlined into it, so the innermost scope remains.
void DwarfIndex::read_scopes(Unit& unit, Dwarf_Die* parent, std::int32_t enclosing, int depth) {
  Dwarf_Die die;
  if (depth > kDeepestScope || dwarf_child(parent, &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    std::int32_t scope = enclosing;
    if (tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && enclosing != kNoScope)) {
      const SplitUnit* split = split_half(unit);
      const std::vector<AddressRange> ranges = live_ranges(
          split != nullptr ? split->ranges_of(&die) : stated_ranges(&die, on_damage_), file_);
      if (tag == DW_TAG_subprogram) scope = kNoScope;
      if (!ranges.empty() || scope != kNoScope) {
        unit.scopes.push_back({die, scope});
        scope = static_cast<std::int32_t>(unit.scopes.size() - 1);
      }
      for (const AddressRange& range : ranges) assign_range(unit.innermost, range, scope, kNoScope);
    }
    if (tag != DW_TAG_enumeration_type) read_scopes(unit, &die, scope, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::int32_t DwarfIndex::scope_at(Unit& unit, std::uint64_t address) {
  if (!std::exchange(unit.scopes_read, true)) {
    SplitUnit* split = split_half(unit);
    read_scopes(unit, split != nullptr ? split->root() : &unit.die, kNoScope, 0);
  }
  const auto after = unit.innermost.upper_bound(address);
  return after == unit.innermost.begin() ? kNoScope : std::prev(after)->second;
}

std::string_view DwarfIndex::full_path(Dwarf_Die* unit, const char* name) {
  if (name == nullptr || std::string_view(name) == "???") return {};
  const auto [known, fresh] = path_by_name_.try_emplace(name);
  if (fresh) {
    std::string path = name;
    const std::string directory(text_attribute(unit, DW_AT_comp_dir));
    // libdw has put the directory first already, if it is the one that the line table names.
    if (!path.starts_with('/') && !directory.empty() && !path.starts_with(directory + "/")) {
      path = directory + "/" + path;
    }
    known->second = *paths_.insert(without_dots(path)).first;
  }
  return known->second;
}

// A file's number is one of the unit that holds the attribute, or of that unit's skeleton.
SourceLine DwarfIndex::position(Unit& unit, Dwarf_Die* die, unsigned file_attribute,
                                unsigned line_attribute) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(find_attribute(die, file_attribute, &attribute), &number) != 0) {
    return {};
  }
  Dwarf_Die holder = split_half(unit) != nullptr ? unit.die : root_of(attribute.cu);
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&holder, &files, nullptr) != 0) return {};
  return {full_path(&holder, dwarf_filesrc(files, number, nullptr, nullptr)),
          static_cast<std::uint32_t>(number_attribute(die, line_attribute))};
}

SourceLine DwarfIndex::line_at(std::uint64_t address) {
  Unit* unit = unit_at(address);
  if (unit == nullptr) return {};
  if (!std::exchange(unit->lines_read, true)) {
    Dwarf_Lines* rows = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&unit->die, &rows, &count) != 0) companions_.warn_of_damage("lines");
    unsummed_units_.push_back(unit->die);
  }
  Dwarf_Line* row = dwarf_getsrc_die(&unit->die, address - file_.shift());
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return {full_path(&unit->die, dwarf_linesrc(row, nullptr, nullptr)),
          static_cast<std::uint32_t>(line)};
}

std::vector<SourceFrame> DwarfIndex::frames_at(std::uint64_t address) {
  Unit* unit = unit_at(address);
  if (unit == nullptr) return {};
  std::vector<SourceFrame> frames;
  SourceLine line = line_at(address);
  unsigned discriminator = 0;
  if (line.known()) {
    dwarf_linediscriminator(dwarf_getsrc_die(&unit->die, address - file_.shift()), &discriminator);
  }
  for (std::int32_t at = scope_at(*unit, address); at != kNoScope; at = unit->scopes[at].parent) {
    Scope& scope = unit->scopes[at];
    if (!scope.call) {
      scope.call = {
          function_name(&scope.die), position(*unit, &scope.die, DW_AT_call_file, DW_AT_call_line),
          static_cast<std::uint32_t>(number_attribute(&scope.die, DW_AT_decl_line)),
          static_cast<std::uint32_t>(number_attribute(&scope.die, kDiscriminatorAttribute))};
      if (scope.call->function.empty() && scope.parent != kNoScope)
        companions_.warn_of_damage("inlined functions");
    }
    frames.push_back({scope.call->function, line, scope.call->first_line, discriminator});
    line = scope.call->position;
    discriminator = scope.call->discriminator;
  }
  if (frames.empty() && line.known()) frames.push_back({{}, line});
  return frames;
}

SourceLine DwarfIndex::function_line(std::uint64_t address) {
  Unit* unit = unit_at(address);
  std::int32_t at = unit != nullptr ? scope_at(*unit, address) : kNoScope;
  if (at == kNoScope) return line_at(address);
  while (unit->scopes[at].parent != kNoScope) at = unit->scopes[at].parent;
  const SourceLine line = position(*unit, &unit->scopes[at].die, DW_AT_decl_file, DW_AT_decl_line);
  return line.known() && line.line != 0 ? line : frames_at(address).back().position;
}

std::string DwarfIndex::source_md5(std::string_view file) {
  for (Dwarf_Die& unit : std::exchange(unsummed_units_, {})) {
    const std::vector<std::string> sums = line_table_checksums(
        reader_.sections()[".debug_line"], number_attribute(&unit, DW_AT_stmt_list));
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) continue;
    for (std::size_t number = 0; number < sums.size(); ++number) {
      if (sums[number].empty()) continue;
      md5_by_path_.emplace(full_path(&unit, dwarf_filesrc(files, number, nullptr, nullptr)),
                           sums[number]);
    }
  }
  const auto found = md5_by_path_.find(file);
  return found != md5_by_path_.end() ? found->second : "";
}

std::vector<ImagePart> DwarfIndex::companion_files() {
  for (Unit& unit : units_) {
    split_half(unit);
    if (!unit.scopes_read) unit.split.reset();  // All of them would be a copy of a whole package.
  }
  return companions_.found();
}

}  // namespace oprof
