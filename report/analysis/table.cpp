#include "report/analysis/table.h"

#include <algorithm>
#include <map>

namespace oprof {
namespace {

// The column's call tree, with rows of `table` in place of functions.
CallTree tree_of_rows(const Breakdown& breakdown, std::size_t column, TallyTable& table) {
  TallyTable parts(0);
  CallTree tree = top_down_tree(
      breakdown.profile, breakdown.functions.by_location(),
      [&](const Count& count) { return breakdown.columns.of(count) == column; },
      [&](const Count& count) {
        const ImageId program = breakdown.profile.tasks[count.task].application;
        return parts.row({breakdown.groups.of(count), breakdown.axes.apart.library ? program : 0});
      });
  RowKey part;
  tree.walk(
      [&](CallTree::NodeId id) {
        const auto [parent, function] = tree[id];
        RowId row = 0;
        if (parent == CallTree::kRoot) {
          part = parts.key(function);
        } else if (function != kTruncatedFunction) {
          const ImageId image = breakdown.image_of(function);
          row = table.row(
              {part.group, breakdown.application_of(part.application, image), image, function});
          table.add(row, column, tree.self(id));
        }
        tree.rename(id, row);
        return true;
      },
      [](CallTree::NodeId) {}, std::less());
  return tree;
}

}  // namespace

RowId TallyTable::row(const RowKey& key) {
  const auto both = [](std::uint32_t high, std::uint32_t low) {
    return std::uint64_t{high} << 32 | low;
  };
  const std::uint64_t hash =
      mix_hash(mix_hash(both(key.group, key.application), both(key.image, key.function)),
               both(key.label, key.place));
  const RowId id = index_.intern(keys_, key, hash);
  cells_.resize(keys_.size() * columns_);
  return id;
}

void TallyTable::add(RowId row, Cells cells) {
  for (std::size_t column = 0; column < columns_; ++column) add(row, column, cells[column]);
}

Breakdown::Breakdown(const Profile& whole, const Axes& chosen)
    : profile(whole),
      axes(chosen),
      scales(scales_of(profile)),
      functions(profile, axes.demangling, axes.versions),
      groups(profile, axes.groups),
      columns(profile, scales),
      first_version_(first_versions(profile)) {}

ImageId Breakdown::application_of(ImageId program, ImageId image) const {
  const bool separated = profile.images[image].in_kernel() ? axes.apart.kernel : axes.apart.library;
  return first_version_[separated ? program : image];
}

RowKey Breakdown::function_key(const Count& count) const {
  const FunctionId function = functions.at(count.leaf);
  const ImageId image = image_of(function);
  return {groups.of(count), application_of(profile.tasks[count.task].application, image), image,
          function, axes.labels ? count.label : kNoLabel};
}

TallyTable Breakdown::by_function() const {
  return tabulate([this](const Count& count) { return function_key(count); });
}

TallyTable Breakdown::by_instruction() const {
  return tabulate([this](const Count& count) {
    RowKey key = function_key(count);
    key.place = count.leaf;
    return key;
  });
}

void add_cells(std::vector<Tally>& sum, Cells cells) {
  for (std::size_t column = 0; column < cells.size(); ++column) sum[column] += cells[column];
}

std::strong_ordering compare_weights(Cells a, Cells b) {
  for (std::size_t column = 0; column < a.size(); ++column) {
    if (a[column].weight != b[column].weight) return a[column].weight <=> b[column].weight;
  }
  return std::strong_ordering::equal;
}

CallTable::CallTable(const Breakdown& breakdown) : rows_(breakdown.columns.size()) {
  rows_.row({});
  for (std::size_t column = 0; column < breakdown.columns.size(); ++column) {
    const CallTree tree = tree_of_rows(breakdown, column, rows_);
    graphs_.push_back(call_graph(rows_.size(), tree));
  }
  for (CallGraph& graph : graphs_) graph.entries.resize(rows_.size());
}

std::vector<Tally> CallTable::totals(RowId row) const {
  std::vector<Tally> cells;
  cells.reserve(graphs_.size());
  for (const CallGraph& graph : graphs_) cells.push_back(graph.entries[row].total);
  return cells;
}

std::vector<CallTable::Arc> CallTable::callers(RowId row) const {
  return join_columns(row, &CallGraph::Entry::callers);
}

std::vector<CallTable::Arc> CallTable::callees(RowId row) const {
  return join_columns(row, &CallGraph::Entry::callees);
}

std::vector<CallTable::Arc> CallTable::join_columns(
    RowId row, std::vector<CallGraph::Arc> CallGraph::Entry::*side) const {
  std::vector<Arc> arcs;
  arcs.reserve((graphs_.front().entries[row].*side).size() + 1);  // A view may add the row itself.
  std::map<RowId, std::size_t> positions;
  for (std::size_t column = 0; column < graphs_.size(); ++column) {
    for (const CallGraph::Arc& arc : graphs_[column].entries[row].*side) {
      const std::size_t at = graphs_.size() == 1
                                 ? arcs.size()
                                 : positions.try_emplace(arc.function, arcs.size()).first->second;
      if (at == arcs.size()) arcs.push_back({arc.function, std::vector<Tally>(graphs_.size())});
      arcs[at].cells[column] = arc.tally;
    }
  }
  if (graphs_.size() == 1) return arcs;
  std::ranges::stable_sort(arcs, [](const Arc& a, const Arc& b) {
    return std::is_gt(compare_weights(a.cells, b.cells));
  });
  return arcs;
}

}  // namespace oprof
