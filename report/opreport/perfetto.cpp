// Perfetto's trace.proto, with the field numbers of that schema. Each event is one slice: on its
// thread's track, on that thread's "State" track, or on a CPU's. CPU samples are also perf samples,
// of which Perfetto draws flame graphs.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "libop/base/text.h"
#include "report/analysis/numbering.h"
#include "report/analysis/shown_trace.h"
#include "report/analysis/transform.h"
#include "report/opreport/proto_message.h"
#include "report/opreport/viewer_formats.h"

namespace oprof {
namespace {

class PerfettoWriter {
 public:
  PerfettoWriter(ShownTrace& trace, ReportOutput& out)
      : trace_(trace), names_(trace.names()), stacks_(trace.stacks()), out_(out) {
    for (const Task& task : names_.tasks) last_tasks_[thread_key(task)] = &task;
  }

  void write() {
    emit(ProtoMessage(), kStateCleared);
    for (const auto& [range, text, events] : trace_.missing()) {
      Lane& lane = lane_of({kGaps, 0}, [&] { return named_track("Missing events"); });
      write_slice(lane, range, "gap", text,
                  ProtoMessage().message(4, argument("dropped").number(4, events)));
    }
    trace_.for_each([&](const TraceEvent& event) { write_event(event); });
  }

 private:
  enum PacketField : int {
    kTimestamp = 8,
    kSequence = 10,
    kTrackEvent,
    kInternedData,
    kSequenceFlags,
    kTrackDescriptor = 60,
    kPerfSample = 66,
  };
  enum SequenceFlag : int { kStateCleared = 1, kNeedsState };
  enum SliceEdge : int { kSliceBegin = 1, kSliceEnd, kInstant };
  enum InternedField : int {
    kCategories = 1,
    kEventNames,
    kArgumentNames,
    kFunctionNames = 5,
    kFrames,
    kCallstacks,
    kBuildIds = 16,
    kMappingPaths,
    kMappings = 19,
    kArgumentTexts = 29,
  };
  enum LaneKind : int { kGaps, kProcess, kThread, kStates, kCpu, kInterrupts };

  // A track's slices must nest, so a lane gets another track for one that would not.
  struct Track {
    std::uint64_t id = 0;
    std::vector<WallTime> open_ends;
  };
  using Lane = std::vector<Track>;

  void emit(ProtoMessage packet, SequenceFlag flag = kNeedsState) {
    packet.number(kSequence, 1).number(kSequenceFlags, flag);
    if (!fresh_.encoded().empty()) packet.message(kInternedData, std::exchange(fresh_, {}));
    out_.write(ProtoMessage().message(1, packet).encoded());
  }

  // What is new goes out with the next packet.
  std::uint64_t intern(InternedField table, std::string_view text) {
    std::map<std::string, std::uint64_t, std::less<>>& known = interned_[table];
    if (const auto found = known.find(text); found != known.end()) return found->second;
    const std::uint64_t id = known.size() + 1;
    known.emplace(text, id);
    fresh_.message(table, ProtoMessage().number(1, id).bytes(2, printable(text)));
    return id;
  }

  static ProtoMessage named_track(std::string_view name) { return ProtoMessage().bytes(2, name); }

  std::uint64_t add_track(ProtoMessage descriptor) {
    emit(ProtoMessage().message(kTrackDescriptor, descriptor.number(1, ++last_track_)));
    return last_track_;
  }

  template <typename Describe>
  Lane& lane_of(std::pair<LaneKind, std::uint32_t> key, Describe describe) {
    Lane& lane = lanes_[key];
    if (lane.empty()) lane.push_back({add_track(describe())});
    return lane;
  }

  std::uint32_t thread_number(const Task& task) { return threads_(thread_key(task)); }

  // A thread or a process is named as its last task is.
  [[nodiscard]] const Task& last_task(const Task& task, std::uint32_t tid) const {
    const auto found = last_tasks_.find({task.host, task.pid, task.process_start, tid});
    return found == last_tasks_.end() ? task : *found->second;
  }

  Lane& thread_lane(const Task& task) {
    return lane_of({kThread, thread_number(task)}, [&] {
      const Task& leader = last_task(task, task.pid);
      lane_of({kProcess, threads_({task.host, task.pid, task.process_start, task.pid})}, [&] {
        const std::string program = printable(image_name(names_.images[leader.application]));
        return ProtoMessage().message(3, ProtoMessage().number(1, task.pid).bytes(6, program));
      });
      const std::string name = printable(names_.strings[last_task(task, task.tid).comm]);
      return ProtoMessage().message(
          4, ProtoMessage().number(1, task.pid).number(2, task.tid).bytes(5, name));
    });
  }

  Lane& lane_for(const TraceEvent& event) {
    const Task& task = names_.tasks[event.task];
    if (trace_.is_of_cpu(event)) {
      return lane_of({kInterrupts, event.cpu},
                     [&] { return named_track(fmt::format("CPU {} interrupts", event.cpu)); });
    }
    Lane& thread = thread_lane(task);
    if (event.kind != TraceKind::kRunning && event.kind != TraceKind::kBlocked &&
        event.kind != TraceKind::kRunnable) {
      return thread;
    }
    return lane_of({kStates, thread_number(task)},
                   [&] { return named_track("State").number(5, thread[0].id); });
  }

  std::uint64_t track_for(Lane& lane, TimeRange time) {
    if (time.empty()) return lane[0].id;
    for (std::size_t at = 0;; ++at) {
      if (at == lane.size()) {
        lane.push_back({add_track(named_track("Overlapping").number(5, lane[0].id))});
      }
      std::vector<WallTime>& ends = lane[at].open_ends;
      while (!ends.empty() && ends.back() <= time.begin) ends.pop_back();
      if (!ends.empty() && ends.back() < time.end) continue;
      ends.push_back(time.end);
      return lane[at].id;
    }
  }

  ProtoMessage argument(std::string_view name) {
    return ProtoMessage().number(1, intern(kArgumentNames, name));
  }

  // Perfetto sorts the packets by time, so the end can follow at once.
  void write_slice(Lane& lane, TimeRange time, std::string_view category, std::string_view name,
                   ProtoMessage slice = {}) {
    const std::uint64_t track = track_for(lane, time);
    slice.number(9, time.empty() ? kInstant : kSliceBegin).number(11, track);
    slice.number(3, intern(kCategories, category)).number(10, intern(kEventNames, name));
    emit(ProtoMessage().number(kTimestamp, time.begin).message(kTrackEvent, slice));
    if (time.empty()) return;
    emit(ProtoMessage()
             .number(kTimestamp, time.end)
             .message(kTrackEvent, ProtoMessage().number(9, kSliceEnd).number(11, track)));
  }

  void write_event(const TraceEvent& event) {
    const Task& task = names_.tasks[event.task];
    const TimeRange time{event.begin, event.end()};
    const std::string& name = names_.strings[event.name];
    write_slice(lane_for(event), time, trace_kind_name(event.kind), name, arguments_of(event));
    if (event.cpu == kAnyCpu) return;
    if (event.kind == TraceKind::kRunning) {
      Lane& cpu =
          lane_of({kCpu, event.cpu}, [&] { return named_track(fmt::format("CPU {}", event.cpu)); });
      write_slice(cpu, time, "cpu", fmt::format("{} {}", names_.strings[task.comm], task.tid));
    } else if (event.kind == TraceKind::kSample && name == sampled_event_) {
      const std::uint64_t stack = callstack(stacks_.add_sample(event.leaf, event.callers));
      ProtoMessage sample;
      sample.number(1, event.cpu).number(2, task.pid).number(3, task.tid).number(4, stack);
      sample.number(5, names_.image_at(event.leaf).in_kernel() ? 1 : 2);
      emit(ProtoMessage().number(kTimestamp, event.begin).message(kPerfSample, sample));
    }
  }

  // As fields of a TrackEvent.
  ProtoMessage arguments_of(const TraceEvent& event) {
    ProtoMessage all;
    if (event.cpu != kAnyCpu) all.message(4, argument("cpu").number(4, event.cpu));
    bool is_value = event.has_value;  // It comes first.
    for (const auto& [key, text] : trace_.details(event)) {
      all.message(4, std::exchange(is_value, false)
                         ? argument(key).number(4, event.value)
                         : argument(key).number(17, intern(kArgumentTexts, text)));
    }
    if (const FrameTree::NodeId node = stacks_.add(event.leaf, event.callers);
        node != FrameTree::kRoot) {
      all.message(4, argument("stack").number(17, stack_text(node)));
    }
    return all;
  }

  std::uint64_t stack_text(FrameTree::NodeId node) {
    std::uint64_t& id = stack_texts_[node];
    if (id != 0) return id;
    std::vector<std::string> frames;
    for (; node != FrameTree::kRoot; node = stacks_.tree()[node].parent) {
      frames.push_back(stacks_.name(stacks_.tree()[node].frame));
    }
    return id = intern(kArgumentTexts, join(frames, " < "));
  }

  std::uint64_t callstack(FrameTree::NodeId node) {
    if (!written_.emplace(kCallstacks, node).second) return node;
    ProtoMessage stack;
    for (const FunctionId function : stacks_.frames(node)) stack.number(2, frame(function));
    fresh_.message(kCallstacks, stack.number(1, node));
    return node;
  }

  std::uint64_t frame(FunctionId function) {
    const std::uint64_t id = std::uint64_t{function} + 1;
    if (!written_.emplace(kFrames, function).second) return id;
    // Perfetto puts a slash before each part of a path.
    const std::string path = stacks_.image(function, true);
    const std::uint64_t mapping = intern(kMappingPaths, path.substr(path.starts_with('/') ? 1 : 0));
    if (written_.emplace(kMappings, mapping).second) {
      const std::uint64_t no_build_id = intern(kBuildIds, "");
      fresh_.message(kMappings,
                     ProtoMessage().number(1, mapping).number(2, no_build_id).number(7, mapping));
    }
    const std::uint64_t name = intern(kFunctionNames, stacks_.name(function));
    fresh_.message(kFrames,
                   ProtoMessage().number(1, id).number(2, name).number(3, mapping).number(4, id));
    return id;
  }

  // Perfetto would add up the samples of different events.
  static std::string first_sampled(const Profile& names) {
    const auto found = std::ranges::find_if(names.events, [](const Event& event) {
      return event.measure.sampled && event.kind != EventKind::kCpuClock;
    });
    return found == names.events.end() ? "" : found->name;
  }

  ShownTrace& trace_;
  const Profile& names_;
  FunctionStacks& stacks_;
  ReportOutput& out_;
  std::string sampled_event_ = first_sampled(names_);
  ProtoMessage fresh_;
  std::map<InternedField, std::map<std::string, std::uint64_t, std::less<>>> interned_;
  std::set<std::pair<InternedField, std::uint64_t>> written_;
  std::map<FrameTree::NodeId, std::uint64_t> stack_texts_;
  Numbering<ThreadKey> threads_;
  std::map<ThreadKey, const Task*> last_tasks_;
  std::map<std::pair<LaneKind, std::uint32_t>, Lane> lanes_;
  std::uint64_t last_track_ = 0;
};

}  // namespace

void write_perfetto(const Report& report, ReportOutput& out) {
  ShownTrace& trace = *report.trace;
  const std::vector<Task>& tasks = trace.names().tasks;
  if (std::ranges::any_of(tasks, [&](const Task& task) { return task.host != tasks[0].host; })) {
    throw Error("the trace is of several hosts or boots, whose threads Perfetto would mix up",
                "choose one with host:NAME, or with since: and until:");
  }
  PerfettoWriter(trace, out).write();
}

}  // namespace oprof
