// opreport { A } { B } with --tree, --callgraph and --wall.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "report/opreport/comparison.h"

namespace oprof {
namespace {

constexpr std::size_t kChangedNameWidth = 25;

std::string name_field(std::string_view name) {
  std::string field;
  add_field(field, name, kChangedNameWidth);
  return field;
}

std::string frame_names(const ComparedReports& reports, std::uint32_t frame, std::size_t indent) {
  const SymbolRow row = reports.row(frame);
  return name_field(frame == kTruncatedFunction ? "-" : row.report->shown_image(row.key.image))
             .append(indent, ' ') +
         printable(row.name());
}

ReportRecord& add_frame(ReportRecord& record, const ComparedReports& reports, std::uint32_t frame,
                        const char* image = "image", const char* name = "symbol") {
  const SymbolRow row = reports.row(frame);
  return record
      .text(image,
            frame == kTruncatedFunction ? "" : row.report->profile.images[row.key.image].path)
      .add(name, row.name());
}

ReportRecord& add_self_and_total(ReportRecord& record, const ProfileComparison& event,
                                 const Amounts& self, const Amounts& total) {
  const Change change = event.change(total);
  return add_change(add_totals(add_tallies(record, event, event.change(self)), event, change),
                    change);
}

class TreeChanges {
 public:
  TreeChanges(const ComparedReports& reports, const ProfileComparison& event)
      : reports_(reports),
        event_(event),
        sums_(compare_trees(event,
                            [&](SideId side, const CountFilter& filter) {
                              CallTree tree =
                                  top_down_tree(*event.side(side).profile,
                                                reports.functions.by_location(side), filter);
                              if (reports.options.inverted) return inverted_tree(tree);
                              return tree;
                            })),
        peaks_(sums_.tree.size(), kHidden) {
    // Changes that cancel out leave none in their caller, which must still lead to them.
    for (NodeId id = sums_.tree.size() - 1; id != CallTree::kRoot; --id) {
      const Change change = event.change(sums_.total[id]);
      if (reports.shows(event, change)) peaks_[id] = std::max(peaks_[id], change.size());
      double& parent = peaks_[sums_.tree[id].parent];
      parent = std::max(parent, peaks_[id]);
    }
  }

  void write_text(ReportOutput& out) const {
    const std::size_t hidden = visit([&](NodeId id, std::size_t depth) {
      out.line(change_fields(event_, event_.change(sums_.total[id])) +
               frame_names(reports_, sums_.tree[id].frame, 2 * depth));
    });
    if (reports_.options.header) write_hidden(hidden, out);
  }

  void write_records(RecordWriter& writer, std::uint64_t& last_id) const {
    std::vector<std::uint64_t> path;
    const auto record = [&](NodeId id) {
      ReportRecord node = tree_record(last_id, path);
      return add_self_and_total(add_frame(node, reports_, sums_.tree[id].frame), event_,
                                sums_.self[id], sums_.total[id]);
    };
    writer.name_fields(record(CallTree::kRoot));
    visit([&](NodeId id, std::size_t depth) {
      path.resize(depth);
      ++last_id;
      writer.write(record(id));
      path.push_back(last_id);
    });
  }

 private:
  using NodeId = CallTree::NodeId;
  static constexpr double kHidden = -1;

  // Calls show(NodeId, depth), and gives the number of nodes that it was not called for.
  template <typename Show>
  std::size_t visit(Show show) const {
    const std::vector<bool> on_top = heaviest_nodes(sums_.tree, reports_.options.most_rows(),
                                                    [&](NodeId id) { return peaks_[id]; });
    std::size_t depth = 0;
    std::size_t hidden = sums_.tree.size() - 1;
    sums_.tree.walk(
        [&](NodeId id) {
          if (peaks_[id] == kHidden || !on_top[id]) return false;
          show(id, depth++);
          --hidden;
          return true;
        },
        [&](NodeId) { --depth; },
        [&](NodeId a, NodeId b) {
          return std::pair(peaks_[b], sums_.tree[a].frame) <
                 std::pair(peaks_[a], sums_.tree[b].frame);
        });
    return hidden;
  }

  const ComparedReports& reports_;
  const ProfileComparison& event_;
  ComparedTree sums_;
  std::vector<double> peaks_;  // By node: the largest change that is shown in it, or below.
};

class CallChanges {
 public:
  CallChanges(const ComparedReports& reports, const ProfileComparison& event)
      : reports_(reports),
        event_(event),
        sums_(compare_calls(event, reports.functions)),
        callers_(reports.functions.size()),
        callees_(reports.functions.size()) {
    for (const auto& [call, amounts] : sums_.calls) {
      if (!reports.shows(event, event.change(amounts))) continue;
      callees_[call.first].push_back({call.second, &amounts});
      callers_[call.second].push_back({call.first, &amounts});
    }
    for (std::uint32_t frame = 1; frame < reports.functions.size(); ++frame) {
      const Change total = event.change(sums_.total[frame]);
      const SymbolRow row = reports.row(frame);
      if (total.empty() || !is_listed(*row.report, row.key.function)) continue;
      ++listed_;
      // Its total may stand still while time moves between its callers, or to its callees.
      if (reports.shows(event, total) || reports.shows(event, event.change(sums_.self[frame])) ||
          !callers_[frame].empty() || !callees_[frame].empty()) {
        entries_.push_back({frame, &sums_.total[frame]});
      }
      sort(callers_[frame]);
      sort(callees_[frame]);
    }
    sort(entries_);
    entries_.resize(std::min(entries_.size(), reports.options.most_rows()));
    if (reports.options.reverse_sort) std::ranges::reverse(entries_);
  }

  void write_text(ReportOutput& out) const {
    const auto write = [&](Entry row, std::size_t indent, const char* suffix) {
      out.line(change_fields(event_, event_.change(*row.amounts)) +
               frame_names(reports_, row.frame, indent) + suffix);
    };
    const std::string rule(79, '-');
    out.line(rule);
    for (const Entry& entry : entries_) {
      const std::vector<Entry>& callers = callers_[entry.frame];
      for (auto caller = callers.rbegin(); caller != callers.rend(); ++caller)
        write(*caller, 2, "");
      write(entry, 0, "");
      write({entry.frame, &sums_.self[entry.frame]}, 2, " [self]");
      for (const Entry& callee : callees_[entry.frame]) write(callee, 2, "");
      out.line(rule);
    }
    if (reports_.options.header) write_hidden(listed_ - entries_.size(), out);
  }

  void write_records(RecordWriter& writer) const {
    const auto record = [&](std::uint32_t frame, const Entry* callee) {
      ReportRecord names;
      add_frame(names, reports_, frame);
      if (callee == nullptr)
        return add_self_and_total(names.add("callee_image").add("callee"), event_,
                                  sums_.self[frame], sums_.total[frame]);
      return add_self_and_total(add_frame(names, reports_, callee->frame, "callee_image", "callee"),
                                event_, {}, *callee->amounts);
    };
    writer.name_fields(record(kTruncatedFunction, nullptr));
    for (const Entry& entry : entries_) {
      writer.write(record(entry.frame, nullptr));
      for (const Entry& callee : callees_[entry.frame]) writer.write(record(entry.frame, &callee));
    }
  }

 private:
  struct Entry {
    std::uint32_t frame = 0;
    const Amounts* amounts = nullptr;
  };

  void sort(std::vector<Entry>& entries) const {
    std::ranges::stable_sort(entries, std::greater(), [&](const Entry& entry) {
      return event_.change(*entry.amounts).size();
    });
  }

  const ComparedReports& reports_;
  const ProfileComparison& event_;
  ComparedCalls sums_;
  std::vector<std::vector<Entry>> callers_;  // Both are by frame, and hold only what is shown.
  std::vector<std::vector<Entry>> callees_;
  std::vector<Entry> entries_;
  std::size_t listed_ = 0;
};

struct PlaceChange {
  const ProfileComparison* event = nullptr;
  ThreadPlace place;
  Change change;
};

// The time running and the time off the CPU, in one list.
std::vector<PlaceChange> place_changes(const ComparedReports& reports) {
  const auto timer = std::ranges::find_if(reports.events, [](const ProfileComparison& event) {
    return event.event().measures_cpu_time();
  });
  const auto off_cpu = std::ranges::find(
      reports.events, kWallView.event,
      [](const ProfileComparison& event) { return std::optional(event.event().kind); });
  if (off_cpu == reports.events.end()) {
    throw Error("--wall needs the event OFF_CPU in both profiles",
                "record each with `operf --wall COMMAND`");
  }
  std::vector<PlaceChange> rows;
  for (const auto event : {timer, off_cpu}) {
    if (event == reports.events.end()) continue;
    for (const auto& [place, amounts] :
         compare_places(*event, reports.before.functions, reports.after.functions)) {
      rows.push_back({&*event, place, event->change(amounts)});
    }
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const PlaceChange& row) { return row.change.size(); });
  return rows;
}

ReportRecord place_record(const PlaceChange& row) {
  const auto& [comm, state, place] = row.place;
  ReportRecord record;
  record.add("comm", comm).add("state", state).add("stack", place);
  return add_change(add_tallies(record, *row.event, row.change), row.change);
}

}  // namespace

void write_tree_changes(const ComparedReports& reports, ReportOutput& out) {
  const bool inverted = reports.options.inverted;
  if (!reports.options.writes_records()) {
    return reports.write_text(
        name_field("image name") + (inverted ? "symbol name, then its callers" : "symbol name"),
        out, [&](const ProfileComparison& event) { TreeChanges(reports, event).write_text(out); });
  }
  RecordWriter writer =
      reports.record_writer(inverted ? "inverted_tree_comparison" : "tree_comparison", out);
  std::uint64_t last_id = 0;
  for (const ProfileComparison& event : reports.events)
    TreeChanges(reports, event).write_records(writer, last_id);
  writer.finish();
}

void write_call_changes(const ComparedReports& reports, ReportOutput& out) {
  if (!reports.options.writes_records()) {
    return reports.write_text(
        name_field("image name") + "symbol name, with its callees' time", out,
        [&](const ProfileComparison& event) { CallChanges(reports, event).write_text(out); });
  }
  RecordWriter writer = reports.record_writer("callgraph_comparison", out);
  for (const ProfileComparison& event : reports.events)
    CallChanges(reports, event).write_records(writer);
  writer.finish();
}

void write_wall_changes(const ComparedReports& reports, ReportOutput& out) {
  std::vector<PlaceChange> rows;
  Change rest;
  std::size_t hidden = 0;
  for (PlaceChange& row : place_changes(reports)) {
    if (rows.size() < reports.options.most_rows() && reports.shows(*row.event, row.change)) {
      rows.push_back(std::move(row));
    } else {
      rest += row.change;
      ++hidden;
    }
  }
  const ProfileComparison& any_time = *std::ranges::find_if(
      reports.events, [](const ProfileComparison& event) { return event.event().weighs_time(); });
  if (reports.options.writes_records()) {
    RecordWriter writer = reports.record_writer("wall_comparison", out);
    writer.name_fields(place_record({&any_time}));
    for (const PlaceChange& row : rows) writer.write(place_record(row));
    return writer.finish();
  }
  constexpr std::string_view kLayout = "{}{:<16} {:<9} {}";
  reports.write_header(out);
  if (reports.options.header)
    out.line(fmt::format(kLayout, change_titles(any_time), "threads", "state", "stack"));
  for (const PlaceChange& row : rows) {
    const auto& [comm, state, place] = row.place;
    out.line(fmt::format(kLayout, change_fields(*row.event, row.change), printable(comm),
                         printable(state), place));
  }
  if (reports.options.header) write_rest(any_time, rest, hidden, out);
}

}  // namespace oprof
