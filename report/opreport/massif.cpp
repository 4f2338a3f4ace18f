// The format of Valgrind's massif, for ms_print and massif-visualizer: the live heap over time,
// and at some moments the tree of who holds it.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/levels.h"
#include "report/analysis/load.h"
#include "report/analysis/local_steps.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

// As massif has them.
constexpr std::int64_t kMostSnapshots = 100;
constexpr std::size_t kDetailedEvery = 10;
constexpr double kMassifThreshold = 1;

using HeapCounts = std::vector<const Count*>;

std::uint64_t bytes_in(const HeapCounts& counts) {
  std::uint64_t bytes = 0;
  for (const Count* count : counts) bytes += count->weight;
  return bytes;
}

class MassifWriter {
 public:
  MassifWriter(const Report& report, ReportOutput& out)
      : report_(report),
        profile_(report.profile),
        out_(out),
        steps_(steps_of(profile_, shown_step(profile_, report.detail.time_step))),
        live_(level_spans(profile_, live_heap_event(profile_, "--format=massif"), steps_)),
        levels_(level_by_step(live_, steps_.size())),
        frame_of_(profile_.locations.size()) {
    std::iota(frame_of_.begin(), frame_of_.end(), 1);
  }

  void write() {
    const std::vector<std::string> losses = loss_lines(profile_);
    out_.line("desc: " + (losses.empty() ? "(none)" : join(losses, "; ")));
    out_.line("cmd: " + printable(profile_.command.empty() ? report_.options.command_line
                                                           : profile_.command));
    out_.line("time_unit: ms");
    const WallTime begin = profile_.range().begin;
    if (!profile_.system_wide) write_snapshot(begin, 0);
    const std::size_t highest = std::ranges::max_element(levels_) - levels_.begin();
    const std::optional<Peak> peak = peak_above(levels_[highest]);
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      const TimeRange time = steps_[step].within(profile_.range());
      if (peak && peak->step == step)
        write_tree(time.begin + time.length() / 2, peak->counts, true);
      const bool is_peak = !peak && step == highest;
      if (is_peak || (step + 1) % kDetailedEvery == 0 || step + 1 == steps_.size()) {
        write_tree(time.end, held_in(step), is_peak);
      } else {
        write_snapshot(time.end, levels_[step]);
      }
    }
  }

 private:
  struct Peak {
    std::size_t step = 0;
    HeapCounts counts;
  };
  using Owner = std::tuple<HostId, std::uint32_t, WallTime>;

  [[nodiscard]] Owner owner_of(const Count& count) const {
    const Task& task = profile_.tasks[count.task];
    return {task.host, task.pid, task.process_start};
  }

  [[nodiscard]] HeapCounts held_in(std::size_t step) const {
    HeapCounts counts;
    for (const LevelSpan& span : live_) {
      if (span.holds_in(step)) counts.push_back(span.count);
    }
    return counts;
  }

  // The highest point seldom lasts until the end of a step. HEAP_PEAK has it, for one process, and
  // the others count with what they held in that step.
  [[nodiscard]] std::optional<Peak> peak_above(std::uint64_t least) const {
    const auto event = std::ranges::find(profile_.events, EventKind::kHeapPeak, &Event::kind);
    std::map<Owner, std::vector<LevelSpan>> by_owner;
    for (const LevelSpan& span : level_spans(profile_, event - profile_.events.begin(), steps_)) {
      by_owner[owner_of(*span.count)].push_back(span);
    }
    std::optional<Peak> best;
    std::optional<Owner> best_owner;
    std::uint64_t most = 0;
    for (const auto& [owner, spans] : by_owner) {
      const std::vector<std::uint64_t> peaks = level_by_step(spans, steps_.size());
      const std::size_t step = std::ranges::max_element(peaks) - peaks.begin();
      // What an older process starts with is from before the selected time.
      const bool is_older = std::get<2>(owner) < profile_.range().begin - kSecond;
      if (peaks[step] <= most || (is_older && step == 0)) continue;
      most = peaks[step];
      best_owner = owner;
      best = Peak{step, {}};
      for (const LevelSpan& span : spans) {
        if (span.holds_in(step)) best->counts.push_back(span.count);
      }
    }
    if (!best) return best;
    for (const Count* count : held_in(best->step)) {
      if (owner_of(*count) != best_owner) best->counts.push_back(count);
    }
    return bytes_in(best->counts) > least ? best : std::nullopt;
  }

  void write_snapshot(WallTime time, std::uint64_t bytes, const char* tree = "empty") {
    out_.write(fmt::format(
        "#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B=0\n"
        "mem_stacks_B=0\nheap_tree={}\n",
        snapshots_++, (time - profile_.range().begin) / kMillisecond, bytes, tree));
  }

  void write_tree(WallTime time, const HeapCounts& counts, bool is_peak) {
    write_snapshot(time, bytes_in(counts), is_peak ? "peak" : "detailed");
    FrameTree frames;
    std::vector<CallTree::End> ends;
    place_stacks(profile_, {{FrameTree::kRoot, counts}}, frame_of_, kTruncatedFunction, frames,
                 [&](const Count& count, FrameTree::NodeId node) {
                   ends.push_back({node, Tally::of(count)});
                 });
    const CallTree tree = inverted_tree(CallTree(std::move(frames), ends));

    const double threshold = report_.options.threshold.value_or(kMassifThreshold);
    const auto is_shown = [&](CallTree::NodeId id) {
      return percent_of(tree.total(id), tree.total(CallTree::kRoot)) >= threshold;
    };
    struct Children {
      std::size_t shown = 0;
      std::size_t hidden = 0;
      std::uint64_t hidden_bytes = 0;
    };
    std::vector<Children> children(tree.size());
    for (CallTree::NodeId id = 1; id < tree.size(); ++id) {
      Children& of_parent = children[tree[id].parent];
      ++(is_shown(id) ? of_parent.shown : of_parent.hidden);
      if (!is_shown(id)) of_parent.hidden_bytes += tree.total(id).weight;
    }
    std::size_t depth = 0;
    const auto enter = [&](CallTree::NodeId id) {
      if (id != CallTree::kRoot && !is_shown(id)) return false;
      out_.line(fmt::format(
          "{}n{}: {} {}", std::string(depth++, ' '),
          children[id].shown + (children[id].hidden != 0 ? 1 : 0), tree.total(id).weight,
          id == CallTree::kRoot ? "(heap allocation functions) malloc/new/new[], --alloc-fns, etc."
                                : frame_text(tree[id].frame)));
      return true;
    };
    const auto leave = [&](CallTree::NodeId id) {
      if (const Children& below = children[id]; below.hidden != 0) {
        out_.line(fmt::format("{}n0: {} in {} {} below massif's threshold ({:.2f}%)",
                              std::string(depth, ' '), below.hidden_bytes, below.hidden,
                              below.hidden == 1 ? "place," : "places, all", threshold));
      }
      --depth;
    };
    enter(CallTree::kRoot);
    tree.walk(enter, leave);
    leave(CallTree::kRoot);
  }

  std::string frame_text(std::uint32_t frame) {
    if (frame == kTruncatedFunction) return "0x0: [truncated]";
    const LocationId id = frame - 1;
    const SourceLine line = report_.sources.frame_in_function(id).position;
    // ms_print takes what follows a # for a comment.
    std::string text = printable(
        fmt::format("0x{:X}: {} ({})", profile_.locations[id].address,
                    report_.functions.name(report_.functions.at(id)),
                    line.known() ? report_.shown_line(line) : "in " + profile_.image_at(id).path));
    std::ranges::replace(text, '#', '_');
    return text;
  }

  const Report& report_;
  const Profile& profile_;
  ReportOutput& out_;
  const std::vector<TimeRange> steps_;
  const std::vector<LevelSpan> live_;
  const std::vector<std::uint64_t> levels_;  // By step.
  std::vector<std::uint32_t> frame_of_;
  std::size_t snapshots_ = 0;
};

}  // namespace

void add_massif_detail(Detail& detail, TimeRange stored) {
  detail.threads = true;
  detail.time_step = round_step(stored, kMostSnapshots - 3);
  detail.step_around = local_step;
}

void write_massif(const Report& report, ReportOutput& out) { MassifWriter(report, out).write(); }

}  // namespace oprof
