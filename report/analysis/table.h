#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "libop/base/id_index.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/columns.h"
#include "report/analysis/groups.h"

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

  auto operator<=>(const RowKey&) const = default;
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

// A profile, and the axes along which its counts are summed. The profile must outlive this.
struct Breakdown {
  struct Axes {
    Separation apart;
    Grouping groups;
    Demangling demangling = Demangling::kNormal;
    Functions::Versions versions = Functions::Versions::kMatched;
    bool labels = true;  // Whether what a wait was for sets rows apart.
  };

  Breakdown(const Profile& whole, const Axes& chosen);

  const Profile& profile;
  const Axes axes;
  const std::vector<Scale> scales;
  const Functions functions;
  const CountGroups groups;
  ReportColumns columns;

  // Both give the first version of an image. Code that is not separated is its own application.
  [[nodiscard]] ImageId image_of(FunctionId function) const {
    return first_version_[functions[function].image];
  }
  [[nodiscard]] ImageId application_of(ImageId program, ImageId image) const;
  // The key of a count's row in a list of functions.
  [[nodiscard]] RowKey function_key(const Count& count) const;

  [[nodiscard]] const Event& event(std::size_t column) const {
    return profile.events[columns[column].event];
  }
  [[nodiscard]] const Scale& scale(std::size_t column) const {
    return scales[columns[column].event];
  }

  template <typename KeyOf>
  [[nodiscard]] TallyTable tabulate(KeyOf key_of) const {
    TallyTable table(columns.size());
    for (const Count& count : profile.counts) {
      table.add(table.row(key_of(count)), columns.of(count), Tally::of(count));
    }
    return table;
  }
  [[nodiscard]] TallyTable by_function() const;
  // Each function's rows by instruction, whose location is the key's `place`.
  [[nodiscard]] TallyTable by_instruction() const;

 private:
  const std::vector<ImageId> first_version_;
};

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

  explicit CallTable(const Breakdown& breakdown);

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
