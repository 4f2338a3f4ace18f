#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <tuple>

#include "report/analysis/objects.h"
#include "report/analysis/stall_sums.h"
#include "report/analysis/stalls.h"
#include "report/opreport/records.h"
#include "report/opreport/wall.h"

namespace oprof {
namespace {

constexpr std::array<std::string_view, kThreadStates> kStateKeys = {"running", "runnable",
                                                                    "blocked"};

class WallRecords {
 public:
  explicit WallRecords(WallSums& sums)
      : sums_(sums), profile_(sums.report.profile), options_(sums.report.options) {}

  void write(ReportOutput& out) {
    RecordWriter writer(options_, out, "wall", [&](JsonWriter& json) {
      describe_profile(sums_.report, json);
      write_stalls(json);
      write_longest_waits(json);
    });
    ThreadGroup parked{.parked = true};
    for (const ThreadGroup& group : sums_.top_groups()) {
      if (group.parked) {
        parked.absorb(group);
      } else {
        write_rows(group, writer);
      }
    }
    write_rows(parked, writer);
    writer.finish();
  }

 private:
  [[nodiscard]] std::string stack(const Count& count) const {
    return sums_.places.whole(count.leaf, count.callers);
  }
  [[nodiscard]] std::string label(const Count& count, std::string_view key) const {
    return std::string(label_value(profile_.labels[count.label], key));
  }
  [[nodiscard]] std::string stall(const Count& count) const {
    return std::string(stall_of(profile_, count));
  }
  [[nodiscard]] std::string object(const Count& count) const {
    if (label(count, kObjectKey).empty()) return {};
    return object_name(profile_, count.label, options_.demangling);
  }
  [[nodiscard]] std::string waker_stack(const Count& count) const {
    const Label* found = find_label(profile_.labels[count.label], kWakerStackKey);
    return found != nullptr && found->stack >= kStackRoots ? sums_.places.whole(found->stack) : "";
  }

  ReportRecord& add_causes(ReportRecord& record, const Count& count) const {
    return record.text("stall", stall(count))
        .text("object", object(count))
        .text("waker_stack", waker_stack(count))
        .text("cpu_holder", label(count, kCpuHolderKey));
  }

  // PREFIXbegin and PREFIXend.
  ReportRecord& add_time(ReportRecord& record, const std::string& prefix, const Count* wait) const {
    if (wait == nullptr) return record.add(prefix + "begin").add(prefix + "end");
    record.time(prefix + "begin", time_of_wait(*wait).begin);
    if (!has_ended(profile_, *wait)) return record.add(prefix + "end");
    return record.time(prefix + "end", time_of_wait(*wait).end);
  }

  void write_stalls(JsonWriter& json) const {
    std::vector<StallSum> stalls =
        sum_stalls(profile_, sums_.groups, [&](const Count& count) { return stack(count); });
    stalls.resize(std::min(stalls.size(), options_.most_rows()));
    json.key("stalls").begin_array();
    for (const StallSum& sum : stalls) {
      const auto objects =
          sum_counts(sum.counts, [&](const Count& count) { return object(count); });
      const std::vector<Waker> wakers = wakers_of(profile_, sum.counts, &sums_.places);
      ReportRecord record;
      if (sums_.is_grouped()) record.add("group", sum.group);
      record.add("stall", std::string(sum.stall))
          .add("stack", sum.place)
          .number("threads", sum.threads)
          .number("waits", sum.waits)
          .add("weight", sum.time)
          .add("longest", sum.longest)
          .text("object", by_time(objects).front()->first)
          .text("waker", wakers.empty() ? "" : wakers.front().name)
          .text("waker_stack", wakers.empty() ? "" : waker_stack(*wakers.front().counts.front()));
      write_json_object(json, record);
    }
    json.end_array();
  }

  void write_longest_waits(JsonWriter& json) const {
    json.key("longest_waits").begin_array();
    for (const Count* wait : longest_waits(profile_, sums_.groups, sums_.places,
                                           options_.top.value_or(kLongestWaitsShown))) {
      const Task& task = profile_.tasks[wait->task];
      ReportRecord record;
      record.number("pid", task.pid)
          .number("tid", task.tid)
          .add("comm", profile_.strings[task.comm])
          .add("stack", stack(*wait))
          .text("waker", label(*wait, kWakerKey))
          .number("weight", wait->longest);
      write_json_object(json, add_causes(add_time(record, "", wait), *wait));
    }
    json.end_array();
  }

  static ReportRecord thread_record(const ThreadGroup& group) {
    ReportRecord record;
    if (group.parked) return record.add("pid").add("tid").add("comm");
    group.task != nullptr ? record.number("pid", group.task->pid) : record.add("pid");
    group.threads == 1 ? record.number("tid", group.task->tid) : record.add("tid");
    return group.threads == 1 ? record.add("comm", group.comm) : record.text("comm", group.comm);
  }

  // The stalls first, and then each state's other time.
  void write_rows(const ThreadGroup& group, RecordWriter& writer) const {
    CountList stalled;
    CountList blocked;
    for (const Count* count : group.parts[kBlocked]) {
      (stall_of(profile_, *count).empty() ? blocked : stalled).push_back(count);
    }
    write_rows(group, kBlocked, stalled, writer);
    write_rows(group, kRunning, group.parts[kRunning], writer);
    write_rows(group, kRunnable, group.parts[kRunnable], writer);
    write_rows(group, kBlocked, blocked, writer);
  }

  void write_rows(const ThreadGroup& group, ThreadState state, const CountList& counts,
                  RecordWriter& writer) const {
    const bool parked = group.parked && state == kBlocked;
    const auto stacks = sum_counts(counts, [&](const Count& count) { return stack(count); });
    for (const auto* place : by_time(stacks)) {
      const auto causes = sum_counts(place->second.counts, [&](const Count& count) {
        return std::tuple(label(count, kWakerKey), stall(count), object(count), waker_stack(count),
                          label(count, kCpuHolderKey));
      });
      for (const auto* cause : by_time(causes)) {
        const CountSum& sum = cause->second;
        const Count& first = *sum.counts.front();
        ReportRecord record = thread_record(group);
        record.add("state", std::string(parked ? kParkedState : kStateKeys[state]))
            .add("stack", place->first)
            .text("waker", label(first, kWakerKey))
            .number("samples", sum.samples)
            .add("weight", sum.time)
            .add("unit", "nanoseconds");
        add_longest(add_causes(record, first), sum.counts);
        if (sums_.is_grouped()) record.text("group", group.group);
        writer.write(record);
      }
    }
  }

  void add_longest(ReportRecord& record, const CountList& counts) const {
    const Count* longest = nullptr;
    for (const Count* count : counts) {
      if (is_long_wait(*count) && (longest == nullptr || count->longest > longest->longest))
        longest = count;
    }
    longest != nullptr ? record.number("longest", longest->longest) : record.add("longest");
    add_time(record, "longest_", longest);
  }

  WallSums& sums_;
  const Profile& profile_;
  const ReportOptions& options_;
};

}  // namespace

void write_wall_records(WallSums& sums, ReportOutput& out) { WallRecords(sums).write(out); }

}  // namespace oprof
