#include "report/opannotate/sampled_code.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

constexpr std::size_t kMostColumnsApart = 4;

void choose_columns(ReportColumns& columns, const ListingOptions& options) {
  for (const ColumnAxis axis :
       {options.merge_threads ? ColumnAxis::kProcess : ColumnAxis::kThread, ColumnAxis::kCpu}) {
    if (columns.size() == 1) columns.split(axis, columns.ids_along(axis), kMostColumnsApart);
  }
}

std::vector<std::string> listing_header(const Breakdown& breakdown) {
  std::vector<std::string> lines = header_lines(breakdown.profile, breakdown.scales);
  const ReportColumns& columns = breakdown.columns;
  if (columns.axis() == ColumnAxis::kEvent) return lines;
  for (std::size_t column = 0; column < columns.size(); ++column)
    lines.push_back(columns.header_line(column));
  if (columns.summed() == 0) return lines;
  lines.back() = columns.axis() == ColumnAxis::kCpu      ? "All other CPUs"
                 : columns.axis() == ColumnAxis::kThread ? "All other threads"
                                                         : "All other processes";
  return lines;
}

[[noreturn]] void refuse_empty_selection(const std::vector<std::string>& present,
                                         const ListingOptions& options) {
  std::vector<std::string> near;
  if (!options.included_symbols.empty()) near = nearest_words(options.included_symbols[0], present);
  throw Error("no sampled function is left by --include-symbols and --exclude-symbols",
              near.empty() ? "`opreport -l` lists the functions"
                           : "did you mean " + join(near, " or ") + "?");
}

}  // namespace

Tallies& Tallies::operator+=(const Tallies& other) {
  columns_.resize(std::max(columns_.size(), other.columns_.size()));
  add_cells(columns_, other.columns_);
  return *this;
}

double Tallies::percent_of(const Tallies& whole) const {
  double largest = 0;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    largest = std::max(largest, oprof::percent_of(columns_[column], whole[column]));
  }
  return largest;
}

Detail detail_for(const ListingOptions& options, Separation separation) {
  return {.stacks = options.own_code,
          .threads = separation.thread && !options.merge_processes,
          .cpus = separation.cpu && !options.merge_cpus};
}

SampledCode select_code(const Profile& profile, const ListingOptions& options) {
  Breakdown breakdown(
      profile,
      {.demangling = options.demangling, .versions = Functions::Versions::kApart, .labels = false});
  choose_columns(breakdown.columns, options);
  SampledCode code{
      .catalog = profile, .header = listing_header(breakdown), .readers = profile.readers};
  for (std::size_t column = 0; column < breakdown.columns.size(); ++column)
    code.scales.push_back(breakdown.scale(column));

  const Functions& names = breakdown.functions;
  const TallyTable table = breakdown.by_instruction();
  std::map<FunctionId, SampledFunction> functions;
  for (RowId row = 0; row < table.size(); ++row) {
    SampledFunction& function = functions[table.key(row).function];
    const Tallies tallies(table.cells(row));
    function.total += tallies;
    function.by_address[profile.locations[table.key(row).place].address] += tallies;
    function.by_location[table.key(row).place] += tallies;
  }
  std::vector<std::string> present;
  for (auto& [id, function] : functions) {
    if (!names.passes(id, options.included_symbols, options.excluded_symbols)) {
      present.push_back(demangle_name_only(names.symbol(id).name));
      continue;
    }
    function.image = &names.image(id);
    function.symbol = &names.symbol(id);
    function.code = profile.strings[function.symbol->definition.code];
    function.name = printable(names.name(id));
    code.functions.push_back(std::move(function));
  }
  if (code.functions.empty()) refuse_empty_selection(present, options);
  std::ranges::sort(code.functions, [](const SampledFunction& a, const SampledFunction& b) {
    if (a.total.hotter_than(b.total)) return true;
    if (b.total.hotter_than(a.total)) return false;
    return std::tie(a.name, a.image->path, a.symbol->start) <
           std::tie(b.name, b.image->path, b.symbol->start);
  });
  for (const SampledFunction& function : code.functions) code.total += function.total;
  return code;
}

}  // namespace oprof
