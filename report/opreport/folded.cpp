// One line per stack, as flame graph tools read them: "comm;root;...;leaf NUMBER".
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "report/analysis/call_tree.h"
#include "report/opreport/comparison.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

// Numbers frames by their text, so that stacks that read the same are one line.
class FoldedFrames {
 public:
  FoldedFrames() { id("[truncated]"); }

  std::uint32_t id(std::string_view name) {
    std::string text = name.empty() ? "[unknown]" : printable(name);
    std::ranges::replace(text, ';', ':');
    const auto [at, fresh] = ids_.try_emplace(std::move(text), texts_.size());
    if (fresh) texts_.push_back(&at->first);
    return at->second;
  }
  [[nodiscard]] const std::string& text(std::uint32_t id) const { return *texts_[id]; }

 private:
  std::unordered_map<std::string, std::uint32_t> ids_;
  std::vector<const std::string*> texts_;
};

// The top of each stack is its thread's name, or its group's.
CallTree folded_tree(const Report& report, const std::vector<std::uint32_t>& frame_of,
                     const CountFilter& filter, FoldedFrames& frames) {
  const Profile& profile = report.profile;
  std::unordered_map<std::uint32_t, std::uint32_t> first_frames;  // By group, or by comm.
  const bool grouped = report.groups.active();
  return top_down_tree(profile, frame_of, filter, [&](const Count& count) {
    const std::uint32_t part = grouped ? report.groups.of(count) : profile.tasks[count.task].comm;
    const auto [at, fresh] = first_frames.try_emplace(part);
    if (fresh) at->second = frames.id(grouped ? report.groups.name(part) : profile.strings[part]);
    return at->second;
  });
}

std::vector<std::uint32_t> renumbered(std::vector<std::uint32_t> ids,
                                      const std::vector<std::uint32_t>& new_ids) {
  for (std::uint32_t& id : ids) id = new_ids[id];
  return ids;
}

// numbers_of(NodeId) gives what follows the node's stack, or nothing if it has no line.
template <typename NumbersOf>
void write_stacks(const CallTree& tree, const FoldedFrames& frames, ReportOutput& out,
                  NumbersOf numbers_of) {
  const auto text_of = [&](CallTree::NodeId id) -> const std::string& {
    return frames.text(tree[id].frame);
  };
  std::string stack;
  tree.walk(
      [&](CallTree::NodeId id) {
        stack += text_of(id);
        if (const std::string numbers = tree.self(id).empty() ? "" : numbers_of(id);
            !numbers.empty()) {
          out.write(stack);
          out.write(numbers);
        }
        stack += ';';
        return true;
      },
      [&](CallTree::NodeId id) { stack.resize(stack.size() - text_of(id).size() - 1); },
      [&](CallTree::NodeId a, CallTree::NodeId b) { return text_of(a) < text_of(b); });
}

void warn_of_other_event(const Event& written, const Event& other) {
  warn(fmt::format("folded stacks hold one event, and these are of {}; event:{} gives another",
                   written.name, other.name));
}

}  // namespace

void write_folded(const Report& report, ReportOutput& out) {
  if (report.columns.size() > 1) warn_of_other_event(report.event(0), report.event(1));
  FoldedFrames frames;
  std::vector<std::uint32_t> by_function(report.functions.size());
  for (FunctionId id = 1; id < by_function.size(); ++id)
    by_function[id] = frames.id(report.functions.folded_name(id));
  const CallTree tree = folded_tree(report, renumbered(report.functions.by_location(), by_function),
                                    of_event(report.columns[0].event), frames);
  const std::vector<bool> on_top = heaviest_nodes(
      tree, report.options.most_rows(),
      [&](CallTree::NodeId id) { return static_cast<double>(tree.self(id).weight); });
  RunningValue values(report.scale(0));
  write_stacks(tree, frames, out, [&](CallTree::NodeId id) {
    const bool shown =
        on_top[id] && report.passes_threshold(tree.self(id), report.columns[0].total);
    const std::uint64_t value = shown ? values.next(tree.self(id)) : 0;
    return value == 0 ? "" : fmt::format(" {}\n", value);
  });
}

// Two numbers a line, as flamegraph.pl takes them for a differential graph. The second is as in a
// plain export, and the first is scaled to as many runs or seconds, and to the same period.
void write_folded_changes(const ComparedReports& reports, ReportOutput& out) {
  const ProfileComparison& event = reports.events[0];
  if (reports.events.size() > 1) warn_of_other_event(event.event(), reports.events[1].event());
  FoldedFrames frames;
  std::vector<std::uint32_t> by_frame(reports.functions.size());
  for (std::uint32_t frame = 1; frame < by_frame.size(); ++frame) {
    const SymbolRow row = reports.row(frame);
    by_frame[frame] = frames.id(row.report->functions.folded_name(row.key.function));
  }
  const ComparedTree sums = compare_trees(event, [&](SideId side, const CountFilter& filter) {
    return folded_tree(side == kBefore ? reports.before : reports.after,
                       renumbered(reports.functions.by_location(side), by_frame), filter, frames);
  });
  const std::vector<bool> on_top =
      heaviest_nodes(sums.tree, reports.options.most_rows(), [&](CallTree::NodeId id) {
        return sums.tree.self(id).empty() ? -1 : event.change(sums.self[id]).size();
      });
  const double period = event.event().measure.sampled ? event.after.period : 1;
  const double scale = event.after.divisor / std::max(period, 1.0);
  // Each number takes on what those before it were rounded by, so that the sums stay true.
  const auto next = [&](double& sum, double value) {
    const auto so_far = std::llround(sum);
    return std::llround(sum += value * scale) - so_far;
  };
  double old_sum = 0;
  double new_sum = 0;
  write_stacks(sums.tree, frames, out, [&](CallTree::NodeId id) -> std::string {
    const Change change = event.change(sums.self[id]);
    if (!on_top[id] ||
        std::abs(change.percent().value_or(HUGE_VAL)) < reports.options.threshold.value_or(0))
      return {};
    const auto before = next(old_sum, change.before);
    const auto after = next(new_sum, change.after);
    return before == 0 && after == 0 ? "" : fmt::format(" {} {}\n", before, after);
  });
}

}  // namespace oprof
