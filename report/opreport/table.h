#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "libop/base/id_index.h"
#include "report/analysis/call_tree.h"
#include "report/opreport/report.h"

namespace oprof {

using RowId = std::uint32_t;
using Cells = std::span<const Tally>;  // One for each column.

// A view leaves at 0 what it sums over.
struct RowKey {
  GroupId group = 0;
  ImageId application = 0;
  ImageId image = 0;
  FunctionId function = 0;
  LabelId label = 0;
  std::uint32_t place = 0;  // A location or a source line.

  [[nodiscard]] auto fields() const {
    return std::tie(group, application, image, function, label, place);
  }
  auto operator<=>(const RowKey& other) const { return fields() <=> other.fields(); }
  bool operator==(const RowKey&) const = default;
};

// Tallies by row and column.
class TallyTable {
 public:
  explicit TallyTable(std::size_t columns) : columns_(columns) {}

  RowId row(const RowKey& key);  // Added if it is new.
  void add(RowId row, std::size_t column, Tally tally) { cells_[row * columns_ + column] += tally; }
  void add(RowId row, Cells cells);

  [[nodiscard]] RowId size() const { return static_cast<RowId>(keys_.size()); }
  [[nodiscard]] const RowKey& key(RowId row) const { return keys_[row]; }
  [[nodiscard]] Cells cells(RowId row) const { return {&cells_[row * columns_], columns_}; }

 private:
  std::size_t columns_;
  std::vector<RowKey> keys_;
  std::vector<Tally> cells_;
  IdIndex index_;
};

// The key of a count's row in a list of functions.
RowKey function_key(const Report& report, const Count& count);

template <typename KeyOf>
TallyTable tabulate(const Report& report, KeyOf key_of) {
  TallyTable table(report.columns.size());
  for (const Count& count : report.profile.counts) {
    table.add(table.row(key_of(count)), report.columns.of(count), Tally::of(count));
  }
  return table;
}

std::vector<Tally> column_totals(const Report& report);
void add_cells(std::vector<Tally>& sum, Cells cells);
// By the first column, and then by the next.
std::strong_ordering compare_weights(Cells a, Cells b);

// Functions with their self counts, and the calls between them. Row 0 is no function.
class CallTable {
 public:
  struct Arc {
    RowId row = 0;
    std::vector<Tally> cells;
  };

  explicit CallTable(const Report& report);

  [[nodiscard]] const TallyTable& rows() const { return rows_; }
  [[nodiscard]] std::vector<Tally> totals(RowId row) const;
  // Both are heaviest first.
  [[nodiscard]] std::vector<Arc> callers(RowId row) const;
  [[nodiscard]] std::vector<Arc> callees(RowId row) const;

 private:
  [[nodiscard]] std::vector<Arc> join_columns(
      RowId row, std::vector<CallGraph::Arc> CallGraph::Entry::*side) const;

  TallyTable rows_;
  std::vector<CallGraph> graphs_;  // By column; over RowIds.
};

}  // namespace oprof
