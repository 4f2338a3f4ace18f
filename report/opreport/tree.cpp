// The call tree, top-down or inverted: one for each event.
#include <fmt/format.h>

#include "libop/base/text.h"
#include "report/opreport/comparison.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

// A whole tree of a real program is tens of thousands of lines.
constexpr double kTextTreeThreshold = 0.5;
constexpr std::size_t kTreeImageWidth = 25;

CallTree shown_tree(const Report& report, std::size_t column) {
  const CountPart group_of = [&](const Count& count) { return report.groups.of(count); };
  CallTree tree = top_down_tree(report.profile, report.functions.by_location(),
                                of_event(report.columns[column].event),
                                report.groups.active() ? group_of : CountPart());
  if (report.options.inverted) return inverted_tree(tree, report.groups.active());
  return tree;
}

class TreeView {
 public:
  TreeView(const Report& report, std::size_t column)
      : report_(report), column_(column), tree_(shown_tree(report, column)) {}

  void write_text(ReportOutput& out) const {
    const double threshold =
        report_.options.threshold.value_or(report_.options.top ? 0 : kTextTreeThreshold);
    const bool with_self = !report_.options.inverted;
    if (report_.options.header) {
      if (report_.columns.size() > 1) out.line("Tree of " + printable(report_.event(column_).name));
      std::string title = fields("total", "%") + (with_self ? fields("self", "%") : "");
      add_field(title, "image name", kTreeImageWidth);
      out.line(title + (with_self ? "symbol name" : "symbol name, then its callers"));
    }
    const bool hid_some = visit(threshold, [&](CallTree::NodeId id, std::size_t depth) {
      const CallTree::Node& node = tree_[id];
      std::string line = fields(tree_.total(id)) + (with_self ? fields(tree_.self(id)) : "");
      add_field(line, is_code(node) ? report_.shown_image(report_.image_of(node.frame)) : "-",
                kTreeImageWidth);
      out.line(line.append(2 * depth, ' ') + printable(name(node)));
    });
    if (hid_some && report_.options.header && !report_.options.threshold) {
      out.line(fmt::format("Note: branches under {}% are hidden; -t 0 shows all", threshold));
    }
  }

  void write_records(RecordWriter& writer, std::uint64_t& last_id) const {
    std::vector<std::uint64_t> path;
    writer.name_fields(record(CallTree::kRoot, 0, path));
    visit(report_.options.threshold.value_or(0), [&](CallTree::NodeId node, std::size_t depth) {
      path.resize(depth);
      writer.write(record(node, ++last_id, path));
      path.push_back(last_id);
    });
  }

 private:
  [[nodiscard]] ReportRecord record(CallTree::NodeId at, std::uint64_t id,
                                    const std::vector<std::uint64_t>& path) const {
    using Value = ReportRecord::Value;
    const CallTree::Node& node = tree_[at];
    return tree_record(id, path)
        .add("image", is_code(node) ? report_.functions.image(node.frame).path : Value())
        .add("symbol", name(node))
        .cell(report_, column_, tree_.self(at))
        .share("total", tree_.total(at), whole());
  }

  [[nodiscard]] Tally whole() const { return tree_.total(CallTree::kRoot); }
  [[nodiscard]] bool is_group(const CallTree::Node& node) const {
    return report_.groups.active() && node.parent == CallTree::kRoot;
  }
  [[nodiscard]] bool is_code(const CallTree::Node& node) const {
    return !is_group(node) && node.frame != kTruncatedFunction;
  }
  [[nodiscard]] std::string name(const CallTree::Node& node) const {
    return is_group(node) ? report_.groups.name(node.frame) : report_.functions.name(node.frame);
  }

  [[nodiscard]] std::string fields(const std::string& count, const std::string& percent) const {
    std::string text;
    add_field(text, count, report_.count_width(column_));
    add_field(text, percent, 9);
    return text;
  }
  [[nodiscard]] std::string fields(Tally tally) const {
    return fields(std::to_string(report_.scale(column_).value(tally)),
                  format_percent(percent_of(tally, whole())));
  }

  // Calls show(NodeId, depth), and says whether the threshold hid anything.
  template <typename Show>
  bool visit(double threshold, Show show) const {
    const std::vector<bool> on_top = heaviest_nodes(
        tree_, report_.options.most_rows(),
        [&](CallTree::NodeId id) { return static_cast<double>(tree_.total(id).weight); });
    std::size_t depth = 0;
    bool hid_some = false;
    tree_.walk(
        [&](CallTree::NodeId id) {
          if (!on_top[id]) return false;
          const bool shown = percent_of(tree_.total(id), whole()) >= threshold;
          if (shown) show(id, depth++);
          hid_some |= !shown;
          return shown;
        },
        [&](CallTree::NodeId) { --depth; });
    return hid_some;
  }

  const Report& report_;
  std::size_t column_;
  CallTree tree_;
};

void write_tree(const Report& report, ReportOutput& out) {
  if (report.options.writes_records()) {
    RecordWriter writer(report, out, report.options.inverted ? "inverted_tree" : "tree");
    std::uint64_t last_id = 0;
    for (std::size_t column = 0; column < report.columns.size(); ++column) {
      TreeView(report, column).write_records(writer, last_id);
    }
    return writer.finish();
  }
  report.write_header(out);
  for (std::size_t column = 0; column < report.columns.size(); ++column) {
    if (column != 0) out.line("");
    TreeView(report, column).write_text(out);
  }
}

}  // namespace

const View kTreeView = {.name = "tree",
                        .help = "the call tree, from the outermost callers down",
                        .write = write_tree,
                        .compare = write_tree_changes,
                        .shows_stacks = true,
                        .takes_groups = true};

}  // namespace oprof
