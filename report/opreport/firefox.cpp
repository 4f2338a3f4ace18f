// The Firefox Profiler's processed format, which unlike its Gecko format has weights. This is
// version 60, the first whose threads share their stacks. The profiler upgrades it as it loads.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "libop/base/console.h"
#include "libop/base/json_column.h"
#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/shown_trace.h"
#include "report/html/page_model.h"
#include "report/opreport/firefox_tables.h"
#include "report/opreport/viewer_formats.h"

namespace oprof {
namespace {

// A browser parses the file as one string, which can hold 512 MB.
constexpr std::size_t kMostFirefoxMarkers = 2'000'000;
// Up to this many, each sample is one of its own, which the profiler's graphs draw best.
constexpr std::uint64_t kMostSingleSamples = 1'000'000;

class FirefoxWriter {
 public:
  FirefoxWriter(const Report& report, ReportOutput& out)
      : report_(report),
        profile_(report.profile),
        trace_(report.trace),
        out_(out),
        stacks_(profile_, report.options.demangling),
        range_(trace_ == nullptr ? profile_.range()
                                 : profile_.range().spanning(trace_->reader().range())),
        start_(round_down(range_.begin, kMillisecond)) {}

  void write() {
    if (!profile_.counts.empty()) {
      event_ = &report_.event(0);
      if (!add_traced_samples()) add_counts();
    }
    if (trace_ != nullptr) add_markers();
    json_.begin_object().key("threads").begin_array();
    for (const auto& [key, thread] : threads_) write_thread(thread);
    json_.end_array();
    write_meta();
    tables_.write(json_);
    json_.end_object();
    out_.write(text_ + "\n");
  }

 private:
  struct Sample {
    WallTime time = 0;
    double stack = kJsonNull;
    double weight = 0;
    Nanoseconds cpu_time = 0;
  };
  struct Marker {
    TraceEvent event;
    const ShownTrace::Missing* gap = nullptr;  // Then the event has only its time.
  };
  struct Thread {
    std::string name;
    std::string process_name;
    std::string pid;
    std::string tid;
    std::vector<Sample> samples;
    std::vector<Marker> markers;
  };
  // The host's name, and then as a ThreadKey. The counts and the trace number their hosts apart.
  using Key = std::tuple<std::string_view, std::uint32_t, WallTime, std::uint32_t>;

  [[nodiscard]] double milliseconds(WallTime time) const {
    return static_cast<double>(time - start_) / kMillisecond;
  }

  // The profiler tells processes and threads apart by their ids alone, which may be any text.
  static std::string unique_id(const Key& key, std::map<Key, std::string>& given,
                               std::map<std::uint32_t, int>& uses) {
    const auto [at, fresh] = given.try_emplace(key, std::to_string(std::get<3>(key)));
    if (!fresh) return at->second;
    if (const int before = uses[std::get<3>(key)]++; before > 0)
      at->second += fmt::format(".{}", before);
    return at->second;
  }

  Thread& thread_of(const Profile& names, TaskId id) {
    const Task& task = names.tasks[id];
    const Key key{names.hosts[task.host].name, task.pid, task.process_start, task.tid};
    const auto [at, fresh] = threads_.try_emplace(key);
    Thread& thread = at->second;
    if (fresh) {
      thread.pid =
          unique_id({std::get<0>(key), task.pid, task.process_start, task.pid}, pids_, pid_uses_);
      thread.tid = unique_id(key, tids_, tid_uses_);
    }
    thread.name = names.strings[task.comm];
    thread.process_name = image_name(names.images[task.application]);
    return thread;
  }

  // A track that is no thread's.
  Thread& lane(const std::string& name, std::uint32_t number) {
    Thread& thread = threads_[{"", 0, -1, number}];
    if (thread.name.empty()) thread = {name, "Machine", "Machine", name};
    return thread;
  }

  [[nodiscard]] Sample sample_of(double stack, std::uint64_t value, std::uint64_t weight) const {
    const bool in_time = report_.scale(0).by_weight && event_->weighs_time();
    return {.stack = stack,
            .weight = static_cast<double>(value) / (in_time ? kMillisecond : 1),
            .cpu_time = event_->measures_cpu_time() ? static_cast<Nanoseconds>(weight) : 0};
  }

  // A trace has the samples with their exact times. They serve if they are the profile's, whole.
  bool add_traced_samples() {
    const ReportOptions& options = report_.options;
    const Scale& scale = report_.scale(0);
    if (trace_ == nullptr || scale.by_weight || options.inlines || options.own_code ||
        options.native_frames)
      return false;
    std::vector<TraceEvent> samples;
    trace_->for_each([&](const TraceEvent& event) {
      if (is_sample(event)) samples.push_back(event);
    });
    if (samples.size() != scale.total.samples) return false;
    for (const TraceEvent& event : samples) {
      FunctionStacks& stacks = trace_->stacks();
      Sample sample = sample_of(tables_.stack(stacks, stacks.add_sample(event.leaf, event.callers)),
                                1, event.value);
      sample.time = event.begin;
      thread_of(trace_->names(), event.task).samples.push_back(sample);
    }
    return true;
  }

  [[nodiscard]] bool is_sample(const TraceEvent& event) const {
    return event_ != nullptr && event.kind == TraceKind::kSample &&
           trace_->names().strings[event.name] == event_->name;
  }

  void add_counts() {
    const Scale& scale = report_.scale(0);
    const bool singly = !scale.by_weight && scale.total.samples <= kMostSingleSamples;
    std::vector<const Count*> counts;
    for (const Count& count : profile_.counts) {
      if (count.event == report_.columns[0].event) counts.push_back(&count);
    }
    std::ranges::stable_sort(counts, {}, &Count::time);
    RunningValue values(scale);
    for (const Count* count : counts) {
      const std::uint64_t value = values.next(Tally::of(*count));
      if (value == 0) continue;
      const double stack = tables_.stack(stacks_, stacks_.add_sample(count->leaf, count->callers));
      const std::uint64_t copies = singly ? value : 1;
      Sample sample = sample_of(stack, value / copies, count->weight / copies);
      sample.time = count->time;
      std::vector<Sample>& samples = thread_of(profile_, count->task).samples;
      samples.insert(samples.end(), copies, sample);
    }
    for (auto& [key, thread] : threads_) spread_over_steps(thread.samples);
  }

  // Their order within a step is not known.
  void spread_over_steps(std::vector<Sample>& samples) const {
    const Nanoseconds step = std::max({report_.detail.time_step, profile_.coarsest_step, kTick});
    for (std::size_t first = 0, end = 0; first < samples.size(); first = end) {
      const WallTime begin = samples[first].time;
      while (end < samples.size() && samples[end].time == begin) ++end;
      const WallTime next = end < samples.size() ? samples[end].time : range_.end;
      const TimeRange time = TimeRange{begin, std::min(begin + step, next)}.within(range_);
      const Nanoseconds apart = time.length() / static_cast<Nanoseconds>(end - first);
      for (std::size_t at = first; at < end; ++at) {
        samples[at].time =
            std::min(time.begin, range_.end - 1) + apart * static_cast<Nanoseconds>(at - first);
      }
    }
  }

  void add_markers() {
    missing_ = trace_->missing();
    for (const ShownTrace::Missing& gap : missing_) {
      lane("Missing events", kAnyCpu)
          .markers.push_back({{gap.range.begin, gap.range.length()}, &gap});
    }
    std::size_t markers = 0;
    trace_->for_each([&](const TraceEvent& event) {
      if (is_sample(event)) return;
      if (++markers > kMostFirefoxMarkers) {
        throw Error(fmt::format("the trace has more than {} events, which is more than the Firefox "
                                "Profiler can load",
                                kMostFirefoxMarkers),
                    "select fewer with --min-duration, since: or comm:, or use --format=perfetto");
      }
      Thread& thread = trace_->is_of_cpu(event) ? lane(fmt::format("CPU {}", event.cpu), event.cpu)
                                                : thread_of(trace_->names(), event.task);
      thread.markers.push_back({event});
    });
  }

  void write_thread(const Thread& thread) {
    json_.begin_object().field("name", printable(thread.name)).field("processType", "default");
    json_.field("processName", printable(thread.process_name)).field("pid", thread.pid);
    json_.field("tid", thread.tid).field("isMainThread", thread.pid == thread.tid);
    json_.field("processStartupTime", 0).field("processShutdownTime", kJsonNull);
    json_.field("registerTime", 0).field("unregisterTime", kJsonNull);
    json_.field("showMarkersInTimeline", true).key("pausedRanges").begin_array().end_array();
    write_samples(thread.samples);
    write_markers(thread.markers);
    json_.end_object();
    out_.write(std::exchange(text_, {}));
  }

  void write_samples(const std::vector<Sample>& samples) {
    const bool measured = event_ != nullptr && report_.scale(0).by_weight;
    const Unit unit = measured ? event_->measure.unit : Unit::kEvents;
    json_.key("samples").begin_object().field("length", samples.size());
    json_.field("weightType", unit == Unit::kEvents
                                  ? "samples"
                                  : (unit == Unit::kBytes ? "bytes" : "tracing-ms"));
    json_column(json_, "time", samples, [&](const Sample& one) { return milliseconds(one.time); });
    json_column(json_, "stack", samples, [](const Sample& one) { return one.stack; });
    json_column(json_, "weight", samples, [](const Sample& one) { return one.weight; });
    if (event_ != nullptr && event_->measures_cpu_time()) {
      json_column(json_, "threadCPUDelta", samples, [](const Sample& one) { return one.cpu_time; });
    }
    json_.end_object();
  }

  void write_markers(const std::vector<Marker>& markers) {
    json_.key("markers").begin_object().field("length", markers.size());
    json_column(json_, "name", markers, [&](const Marker& one) {
      return tables_.string(one.gap != nullptr ? one.gap->text
                                               : trace_->names().strings[one.event.name]);
    });
    json_column(json_, "category", markers, [](const Marker& one) {
      return one.gap != nullptr ? int{FirefoxTables::kOther}
                                : FirefoxTables::kFirstTraceKind + static_cast<int>(one.event.kind);
    });
    json_column(json_, "startTime", markers,
                [&](const Marker& one) { return milliseconds(one.event.begin); });
    json_column(json_, "endTime", markers, [&](const Marker& one) {
      return one.event.duration == 0 ? kJsonNull : milliseconds(one.event.end());
    });
    json_column(json_, "phase", markers,
                [](const Marker& one) { return one.event.duration == 0 ? 0 : 1; });
    json_.key("data").begin_array();
    for (const Marker& marker : markers) {
      if (marker.gap == nullptr) {
        write_payload(marker.event);
      } else {
        json_.begin_object().field("type", "gap").field("dropped", marker.gap->events).end_object();
      }
    }
    json_.end_array().end_object();
  }

  void write_payload(const TraceEvent& event) {
    json_.begin_object().field("type", "event");
    if (event.cpu != kAnyCpu) json_.field("cpu", event.cpu);
    std::string details;
    for (const auto& [key, text] : trace_->details(event)) {
      details += fmt::format("{}{}={}", details.empty() ? "" : " ", key, text);
    }
    if (!details.empty()) json_.field("details", details);
    FunctionStacks& stacks = trace_->stacks();
    if (const FrameTree::NodeId node = stacks.add(event.leaf, event.callers);
        node != FrameTree::kRoot) {
      json_.key("cause").begin_object().field("stack", tables_.stack(stacks, node)).end_object();
    }
    json_.end_object();
  }

  void write_marker_schema() {
    using Fields = std::initializer_list<std::pair<const char*, const char*>>;  // Key and format.
    const auto add = [&](const char* name, const char* label, const char* more, Fields fields) {
      json_.begin_object().field("name", name).field("tableLabel", label);
      json_.field("chartLabel", "{marker.name}").key("display").begin_array();
      json_.value("marker-chart").value("marker-table");
      if (more != nullptr) json_.value(more);
      json_.end_array().key("fields").begin_array();
      for (const auto& [key, format] : fields) {
        json_.begin_object()
            .field("key", key)
            .field("label", key)
            .field("format", format)
            .end_object();
      }
      json_.end_array().end_object();
    };
    json_.key("markerSchema").begin_array();
    add("event", "{marker.data.details}", nullptr, {{"cpu", "integer"}, {"details", "string"}});
    add("gap", "{marker.name}", "timeline-overview", {{"dropped", "integer"}});
    json_.end_array();
  }

  void write_meta() {
    const bool timed = event_ != nullptr && event_->measures_cpu_time();
    const std::uint64_t period = timed ? report_.scale(0).period() : kMillisecond;
    json_.key("meta").begin_object().field("preprocessedProfileVersion", 60).field("version", 32);
    json_.field("product", profile_.command.empty() ? "oprof" : printable(profile_.command));
    json_.field("startTime", start_ / kMillisecond).field("profilingStartTime", 0);
    json_.field("profilingEndTime", milliseconds(range_.end));
    json_.field("interval", static_cast<double>(period) / kMillisecond);
    json_.field("processType", 0).field("stackwalk", 1).field("symbolicated", true);
    json_.field("usesOnlyOneStackType", true).field("sourceCodeIsNotOnSearchfox", true);
    json_.key("sampleUnits").begin_object().field("time", "ms").field("eventDelay", "ms");
    json_.field("threadCPUDelta", "ns").end_object();
    FirefoxTables::write_categories(json_);
    write_marker_schema();
    json_.key("extra").begin_array().begin_object().field("label", "oprof");
    json_.key("entries").begin_array();
    for (const std::string& line : header_lines(profile_, report_.scales)) {
      json_.begin_object()
          .field("label", "")
          .field("format", "string")
          .field("value", line)
          .end_object();
    }
    json_.end_array().end_object().end_array().end_object();
  }

  const Report& report_;
  const Profile& profile_;
  ShownTrace* trace_;
  ReportOutput& out_;
  FunctionStacks stacks_;
  TimeRange range_;
  WallTime start_;
  const Event* event_ = nullptr;  // Of the samples; null if there are none.
  FirefoxTables tables_;
  std::vector<ShownTrace::Missing> missing_;
  std::map<Key, Thread> threads_;
  std::map<Key, std::string> pids_, tids_;
  std::map<std::uint32_t, int> pid_uses_, tid_uses_;
  std::string text_;
  JsonWriter json_{text_};
};

}  // namespace

void add_firefox_detail(Detail& detail, TimeRange stored) {
  detail.threads = true;
  detail.time_step = page::time_step_for(stored.length());
}

void write_firefox(const Report& report, ReportOutput& out) {
  if (report.columns.size() > 1) {
    warn(
        fmt::format("the Firefox Profiler shows the samples of one event, and these are of {}; "
                    "event:{} gives another",
                    report.event(0).name, report.event(1).name));
  }
  FirefoxWriter(report, out).write();
}

}  // namespace oprof
