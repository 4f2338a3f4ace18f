#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/load.h"
#include "report/analysis/objects.h"
#include "report/analysis/stall_sums.h"
#include "report/analysis/stalls.h"
#include "report/opreport/wall.h"

namespace oprof {
namespace {

constexpr std::array<std::string_view, kThreadStates> kStateTitles = {
    "running", "waiting for a CPU", "blocked"};

constexpr std::size_t kStallsShown = 8;
constexpr std::size_t kGroupsWithStacks = 12;
constexpr std::size_t kStacksPerState = 5;
constexpr std::size_t kNamesPerList = 3;
constexpr double kLeastStackPercent = 0.5;

// "a, b, c, ..."
std::string first_few(std::vector<std::string> names) {
  if (names.size() > kNamesPerList) {
    names.resize(kNamesPerList);
    names.emplace_back("...");
  }
  return printable(join(names, ", "));
}

template <typename NameOf>
std::string commonest(const CountList& counts, NameOf name_of) {
  const auto sums = sum_counts(counts, name_of);
  std::vector<std::string> names;
  for (const auto* sum : by_time(sums)) {
    if (!sum->first.empty()) names.push_back(sum->first);
  }
  return first_few(std::move(names));
}

class WallText {
 public:
  WallText(WallSums& sums, ReportOutput& out)
      : sums_(sums), profile_(sums.report.profile), options_(sums.report.options), out_(out) {}

  void write() {
    sums_.report.write_header(out_);
    if (!is_timed() && options_.header)
      out_.line("Running time is missing: it needs TIMER, which operf --wall records too.");
    write_stalls();
    write_longest_waits();
    const std::vector<ThreadGroup> top = sums_.top_groups();
    const std::optional<double> threshold =
        options_.top && !options_.threshold ? 0 : options_.threshold;
    std::vector<ThreadGroup> rows = fold_threads(profile_, top, threshold);
    write_table(rows);
    write_cpu_holders();
    if (!options_.threshold && !sums_.is_grouped()) {
      const auto comm_of = [](const ThreadGroup& thread, const Count&) { return thread.comm; };
      rows = fold_threads(profile_, group_threads(profile_, top, comm_of), threshold);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (threshold || i < kGroupsWithStacks || rows[i].parked) write_stacks(rows[i]);
    }
  }

 private:
  [[nodiscard]] bool is_timed() const { return !profile_.timed_coverage.empty(); }

  void start_section(const std::string& caption, const std::string& titles) {
    if (std::exchange(wrote_any_, true) || options_.header) out_.line("");
    if (!caption.empty()) out_.line(caption);
    if (options_.header && !titles.empty()) out_.line(titles);
  }

  // Names in brackets only repeat the system call.
  [[nodiscard]] std::string objects(const CountList& counts) const {
    return commonest(counts, [&](const Count& count) {
      const std::string name = object_name(profile_, count.label, options_.demangling);
      return name.starts_with('[') ? std::string() : name;
    });
  }

  [[nodiscard]] std::string cpu_holders(const CountList& counts) const {
    const std::vector<Waker> holders = cpu_holders_of(profile_, counts);
    Nanoseconds all = 0;
    for (const Count* count : counts) all += Spent::of(*count).time;
    std::vector<std::string> names;
    names.reserve(holders.size());
    for (const Waker& holder : holders) {
      names.push_back(fmt::format("{} {:.0f}%", holder.name, percent_of_time(holder.time, all)));
    }
    return first_few(std::move(names));
  }

  // What follows a place on its line.
  [[nodiscard]] std::string causes(const CountList& counts) const {
    if (is_runnable(profile_, *counts.front())) {
      const std::string holders = cpu_holders(counts);
      return holders.empty() ? "" : ", behind " + holders;
    }
    std::vector<std::string> names;
    for (const Waker& waker : wakers_of(profile_, counts)) {
      if (std::ranges::count(names, waker.name) == 0) names.push_back(waker.name);
    }
    const std::string on = objects(counts);
    return fmt::format("{}{}, {}", on.empty() ? "" : ", on ", on,
                       names.empty() ? "not woken yet" : "woken by " + first_few(names));
  }

  void write_stalls() {
    const std::vector<StallSum> stalls = sum_stalls(
        profile_, sums_.groups, [&](const Count& count) { return sums_.places.brief(count); });
    const Nanoseconds recorded = covered_time(profile_, profile_.range());
    constexpr std::string_view kLayout = "{:>10} {:>8} {:>8} {:>9}  {:8} {}";
    const std::size_t most = options_.top.value_or(options_.threshold ? SIZE_MAX : kStallsShown);
    for (std::size_t i = 0; i < std::min(stalls.size(), most); ++i) {
      const StallSum& sum = stalls[i];
      const bool slight =
          percent_of_time(sum.time, recorded) < options_.threshold.value_or(kLeastStackPercent);
      if (slight || (!options_.threshold && !options_.top && sum.time * 20 < stalls[0].time)) break;
      if (i == 0) {
        start_section(
            "What held threads up, by stack:",
            fmt::format(kLayout, "seconds", "threads", "waits", "longest", "stall", "where"));
      }
      const std::string who = sums_.is_grouped()
                                  ? printable(sum.group)
                                  : commonest(sum.counts, [&](const Count& count) {
                                      return profile_.strings[profile_.tasks[count.task].comm];
                                    });
      out_.line(fmt::format(kLayout, in_seconds(sum.time), sum.threads, sum.waits,
                            in_seconds(sum.longest), sum.stall, who + ": " + sum.place));
      write_causes(sum);
    }
  }

  void write_causes(const StallSum& sum) {
    const auto write = [&](const std::string& text) { out_.line(std::string(12, ' ') + text); };
    if (const std::string on = objects(sum.counts); !on.empty()) write("on " + on);
    const std::vector<Waker> wakers = wakers_of(profile_, sum.counts, &sums_.places);
    if (wakers.empty()) return write("not woken yet");
    Nanoseconds woken = 0;
    for (const Waker& waker : wakers) woken += waker.time;
    const bool has_shares = wakers.size() > 1 && percent_of_time(woken, sum.time) >= 90;
    for (std::size_t i = 0; i < std::min(wakers.size(), kNamesPerList); ++i) {
      const Waker& waker = wakers[i];
      std::string text = "woken by " + printable(waker.name);
      if (has_shares) text += fmt::format(" ({:.0f}%)", percent_of_time(waker.time, sum.time));
      if (waker.waited_too) text += ", which waited here too";
      if (waker.stack != 0) text.append(", in ").append(sums_.places.brief(waker.stack));
      write(text);
    }
  }

  void write_longest_waits() {
    const CountList waits = longest_waits(profile_, sums_.groups, sums_.places,
                                          options_.top.value_or(kLongestWaitsShown));
    if (waits.empty()) return;
    constexpr std::string_view kLayout = "{:>10}  {:21}  {:21}  {:8} {}";
    start_section("The longest single waits, stalls first:",
                  fmt::format(kLayout, "seconds", "begin", "end", "stall", "where"));
    for (const Count* wait : waits) {
      const TimeRange time = time_of_wait(*wait);
      const std::string_view stall = stall_of(profile_, *wait);
      out_.line(
          fmt::format(kLayout, in_seconds(time.length()), format_time(time.begin),
                      has_ended(profile_, *wait) ? format_time(time.end) : "not woken yet",
                      stall.empty() ? "-" : stall,
                      fmt::format("{}: {}", thread_title(profile_, profile_.tasks[wait->task]),
                                  sums_.places.brief(*wait))));
    }
  }

  void write_table(const std::vector<ThreadGroup>& rows) {
    constexpr std::string_view kLayout = "{:>10} {:>10} {:>10} {:>10} {:>10}  {}";
    const Report& report = sums_.report;
    const char* title = report.groups.active() ? report.groups.title()
                        : options_.merge.tid   ? "process"
                                               : "thread";
    start_section(
        "", fmt::format(kLayout, "wall (s)", "running", "runnable", "blocked", "(stalled)", title));
    const auto write = [&](const ThreadGroup& row) {
      out_.line(fmt::format(kLayout, in_seconds(row.time),
                            is_timed() ? in_seconds(row.states[kRunning]) : "-",
                            in_seconds(row.states[kRunnable]), in_seconds(row.states[kBlocked]),
                            in_seconds(row.stalled), row.title));
    };
    ThreadGroup total;
    for (const ThreadGroup& row : rows) {
      if (row.parked) continue;
      write(row);
      total.absorb(row);
    }
    total.title = "total";
    const bool has_parked = !rows.empty() && rows.back().parked;
    if (rows.size() > (has_parked ? 2U : 1U)) write(total);
    if (has_parked) write(rows.back());
  }

  void write_cpu_holders() {
    ThreadGroup all;
    for (const ThreadGroup& group : sums_.groups) all.absorb(group);
    const std::string holders = cpu_holders(all.parts[kRunnable]);
    if (holders.empty() || all.states[kRunnable] < kMillisecond) return;
    start_section(fmt::format("Waiting for a CPU: {} s in all, behind {}",
                              in_seconds(all.states[kRunnable]), holders),
                  "");
  }

  void write_stacks(const ThreadGroup& row) {
    start_section(fmt::format("{}: {} s", row.title, in_seconds(row.time)), "");
    for (const ThreadState state : {kRunning, kRunnable, kBlocked}) {
      if (row.parked && state != kBlocked && !options_.threshold) continue;
      if (row.states[state] >= (options_.threshold ? 1 : kMillisecond / 2)) write_state(row, state);
    }
  }

  void write_state(const ThreadGroup& row, ThreadState state) {
    out_.line(fmt::format("  {}: {} s, {:.1f}%", kStateTitles[state], in_seconds(row.states[state]),
                          percent_of_time(row.states[state], row.time)));
    const auto stacks =
        sum_counts(row.parts[state], [&](const Count& count) { return sums_.places.brief(count); });
    std::size_t shown = 0;
    for (const auto* entry : by_time(stacks)) {
      const auto& [place, sum] = *entry;
      const double percent = percent_of_time(sum.time, row.time);
      const bool wanted = options_.threshold
                              ? percent >= *options_.threshold
                              : shown < kStacksPerState && percent >= kLeastStackPercent;
      if (!wanted && shown != 0) break;
      ++shown;
      out_.line(fmt::format("{:>10}  {}{}", in_seconds(sum.time), place,
                            state == kRunning ? "" : causes(sum.counts)));
    }
  }

  WallSums& sums_;
  const Profile& profile_;
  const ReportOptions& options_;
  ReportOutput& out_;
  bool wrote_any_ = false;
};

}  // namespace

void write_wall_text(WallSums& sums, ReportOutput& out) { WallText(sums, out).write(); }

}  // namespace oprof
