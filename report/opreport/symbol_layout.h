// The rows that -l, -d, -c, --lines and comparisons have in common: their order and their fields.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "report/opreport/records.h"

namespace oprof {

struct SymbolRow {
  const Report* report = nullptr;  // Which the key refers to.
  RowId id = 0;
  RowKey key;
  Cells cells;
  std::uint64_t address = 0;
  std::vector<Tally> totals;  // With its callees, where the view has those.
  SourceLine line;            // Looked up only if it is shown, or sorted by.

  static SymbolRow of(const Report& report, const RowKey& key, RowId id, Cells cells = {});
  static SymbolRow of(const Report& report, const TallyTable& table, RowId id) {
    return of(report, table.key(id), id, table.cells(id));
  }
  [[nodiscard]] const std::string& name() const { return report->functions.name(key.function); }
  // The group, "application", "image", "symbol", and what the options add.
  [[nodiscard]] ReportRecord record(bool with_label) const;
};

// Whether -i and -e leave its row, where they choose rows.
bool is_listed(const Report& report, FunctionId function);
// Those that pass the threshold and the lists of names, in the order that the options ask for.
std::vector<SymbolRow> shown_rows(const Report& report, const TallyTable& table);
// The same with totals, which the threshold is then applied to.
std::vector<SymbolRow> shown_rows(const Report& report, const CallTable& calls);
// It also applies --top.
void sort_rows(const ReportOptions& options, std::vector<SymbolRow>& rows);

bool has_labels(std::span<const SymbolRow> rows);

class SymbolLayout {
 public:
  // `rows` are all that will be shown: they decide which fields there are.
  SymbolLayout(const Report& report, std::span<const SymbolRow> rows);

  [[nodiscard]] std::string title() const { return title(count_titles()); }
  [[nodiscard]] std::string title(const std::string& counts) const;
  [[nodiscard]] std::string count_title(std::size_t column) const;
  [[nodiscard]] std::string count_titles() const;

  // Each row of a list, with the running totals of that list.
  [[nodiscard]] std::string row(const SymbolRow& row, Cells whole,
                                std::vector<Tally>& running) const;
  // The same in pieces.
  [[nodiscard]] std::string address(std::uint64_t value) const;
  void add_counts(std::string& line, Cells cells, Cells whole, std::vector<Tally>& running) const;
  void add_count(std::string& line, std::size_t column, std::uint64_t value, std::uint64_t sum,
                 std::string_view percent, double sum_percent) const;
  [[nodiscard]] std::string source_line(SourceLine line) const;
  [[nodiscard]] std::string names(const SymbolRow& row) const;

 private:
  const Report& report_;
  int address_digits_ = 0;  // 0 where addresses are not shown.
  bool lines_ = false;
  bool waits_ = false;  // Whether any label is a wait's.
  bool images_ = false;
  bool applications_ = false;
  std::size_t group_width_ = 0;
  std::size_t label_width_ = 0;
};

// The sampled instructions of each row in a list of functions.
class InstructionTable {
 public:
  explicit InstructionTable(const Report& report);

  // By ascending address. Each is the function's row, but for its address, line and cells.
  [[nodiscard]] std::vector<SymbolRow> within(const SymbolRow& function) const;

 private:
  const Report& report_;
  TallyTable table_;
  std::map<RowKey, std::vector<RowId>> by_function_;
};

}  // namespace oprof
