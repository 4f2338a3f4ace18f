// One line per stack, as flame graph tools read them: "comm;root;...;leaf NUMBER".
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "report/analysis/call_tree.h"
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

std::vector<std::uint32_t> frames_by_location(const Report& report, FoldedFrames& frames) {
  std::vector<std::uint32_t> by_function(report.functions.size());
  for (FunctionId id = 1; id < by_function.size(); ++id) {
    by_function[id] = frames.id(report.functions.folded_name(id));
  }
  std::vector<std::uint32_t> by_location = report.functions.by_location();
  for (std::uint32_t& frame : by_location) frame = by_function[frame];
  return by_location;
}

}  // namespace

void write_folded(const Report& report, ReportOutput& out) {
  if (report.columns.size() > 1) {
    warn(fmt::format("folded stacks hold one event, and these are of {}; event:{} gives another",
                     report.event(0).name, report.event(1).name));
  }
  const Profile& profile = report.profile;
  FoldedFrames frames;
  std::unordered_map<std::uint32_t, std::uint32_t> first_frames;  // By group, or by comm.
  const bool grouped = report.groups.active();
  const CallTree tree = top_down_tree(
      profile, frames_by_location(report, frames), of_event(report.columns[0].event),
      [&](const Count& count) {
        const std::uint32_t part =
            grouped ? report.groups.of(count) : profile.tasks[count.task].comm;
        const auto [at, fresh] = first_frames.try_emplace(part);
        if (fresh)
          at->second = frames.id(grouped ? report.groups.name(part) : profile.strings[part]);
        return at->second;
      });

  const auto text_of = [&](CallTree::NodeId id) -> const std::string& {
    return frames.text(tree[id].frame);
  };
  RunningValue values(report.scale(0));
  std::string stack;
  tree.walk(
      [&](CallTree::NodeId id) {
        stack += text_of(id);
        const Tally self = tree.self(id);
        if (report.passes_threshold(self, report.columns[0].total)) {
          if (const std::uint64_t value = values.next(self); value != 0) {
            out.write(stack);
            out.write(fmt::format(" {}\n", value));
          }
        }
        stack += ';';
        return true;
      },
      [&](CallTree::NodeId id) { stack.resize(stack.size() - text_of(id).size() - 1); },
      [&](CallTree::NodeId a, CallTree::NodeId b) { return text_of(a) < text_of(b); });
}

}  // namespace oprof
