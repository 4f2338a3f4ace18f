#include "libop/fleet/fleet_loader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "libop/fleet/sums.h"
#include "libop/fleet/tables.h"
#include "libop/fleet/upkeep.h"
#include "libop/model/call_labels.h"
#include "libop/query/event_coverage.h"
#include "libop/query/levels.h"
#include "libop/query/loading.h"
#include "libop/query/long_waits.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

// Each segment starts with the processes that are alive, and with the levels that hold.
constexpr Nanoseconds kRestatedWithin = 11 * kMinute;

class FleetLoader {
 public:
  FleetLoader(ClickHouse& server, const Specification& specification, const Detail& detail,
              TimeRange asked)
      : server_(server),
        criteria_(specification),
        detail_(detail_to_load(detail, specification)),
        upkeep_(Upkeep::read(server)),
        time_(upkeep_.answerable(asked)),
        roster_(server, criteria_, time_),
        names_(server, with_margins(time_), catalog_) {
    if (asked.begin != 0 && asked.begin < upkeep_.expired_before()) {
      add_notice(profile_.notices,
                 "the samples before " + format_time(upkeep_.expired_before()) + " have expired");
    }
  }

  std::optional<Profile> load() && {
    if (time_.empty()) return std::move(profile_);
    Survey survey = survey_of(time_);
    survey.keep_only_with(detail_.only_with);
    roster_.describe(survey, time_, detail_.cpu_time, profile_);
    if (profile_.coverage.empty()) return std::move(profile_);
    note_roll_up();
    choose_events();
    if (!criteria_.specification().trees.empty()) criteria_.find_trees(read_processes(false));

    // What comes in meanwhile has no coverage, so its counts are left out too.
    const bool is_current = profile_.range().end > wall_now() - 2 * kMinute;
    const TimeRange covered = is_current ? time_.within({0, profile_.range().end}) : time_;
    const Where chosen = choose_counts(counts_of(covered, survey));
    add_counts(chosen);
    add_levels(covered);
    if (detail_.long_waits) add_long_waits(chosen.with(is_event(&FleetEvent::is_chosen_wait)));
    add_surroundings();
    settle_processes(profile_, detail_.processes ? read_processes(false) : ProcessTable(),
                     criteria_, detail_);
    if (!profile_.command.empty()) add_runs(profile_, read_processes(true));
    if (!survey.has_same_repeats(survey_of(time_)) || Upkeep::read(server_) != upkeep_)
      return std::nullopt;
    return std::move(*this).finish();
  }

 private:
  struct FleetEvent {
    NameId id = 0;
    Event event;
    EventId merged = 0;  // The first that differs from it only in its rate.
    bool chosen = false;
    bool used = false;

    [[nodiscard]] bool is_chosen_sum() const { return chosen && !event.measure.is_level; }
    [[nodiscard]] bool is_chosen_level() const { return chosen && event.measure.is_level; }
    [[nodiscard]] bool is_off_cpu() const { return event.kind == EventKind::kOffCpu; }
    [[nodiscard]] bool is_chosen_wait() const { return chosen && is_off_cpu(); }
  };

  static TimeRange with_margins(TimeRange time) {
    return {std::max(time.begin, kRestatedWithin) - kRestatedWithin,
            std::min(time.end, TimeRange::always().end - kRestatedWithin) + kRestatedWithin};
  }

  Survey survey_of(TimeRange time) {
    return {server_, roster_.with_recordings(upkeep_.rows_of(time)), time};
  }

  Where counts_of(TimeRange time, const Survey& survey) {
    Where where = survey.of_pieces(roster_.with_origins(upkeep_.rows_of(time)));
    if (time.begin % kHour != 0)
      where.add(fmt::format("{} + ticks > {}", kRowTick, time.begin / kTick));
    if (time.end % kHour != 0 && time.end != TimeRange::always().end)
      where.add(fmt::format("{} <= {}", kRowTick, (time.end - 1) / kTick));
    return where;
  }

  void note_roll_up() {
    const auto rolled_up = [&](TimeRange range) { return upkeep_.is_rolled_up(range); };
    if (std::ranges::none_of(profile_.coverage, rolled_up)) return;
    profile_.coarsest_step = kHour;
    if (criteria_.specification().cpus.empty()) return;
    throw Error("some of this time has been rolled up, and no longer tells CPUs apart",
                "leave out cpu:, or choose a later time with since:");
  }

  void choose_events() {
    Catalog all;
    const std::vector<NameReader::NumberedEvent> known = names_.events();
    for (const NameReader::NumberedEvent& it : known) all.events.push_back(it.event);
    const CountChooser chooser(criteria_, all);
    for (EventId id = 0; id < known.size(); ++id) {
      EventId first = 0;
      while (!same_but_for_rate(all.events[first], all.events[id])) ++first;
      events_.push_back({known[id].id, known[id].event, first, chooser.chooses_event(id)});
    }
  }

  std::string is_event(bool (FleetEvent::*wanted)() const) const {
    std::vector<NameId> ids;
    for (const FleetEvent& event : events_) {
      if ((event.*wanted)()) ids.push_back(event.id);
    }
    return ids.empty() ? "0" : fmt::format("event IN ({})", fmt::join(ids, ", "));
  }

  FleetEvent* event_of(const SumRow& row) {
    const auto found = std::ranges::find(events_, row[SumAxis::kEvent], &FleetEvent::id);
    return found == events_.end() ? nullptr : &*found;
  }

  // The database lists what there is on the axes that the specification speaks of. It is chosen
  // from as a session's counts are, and goes back as data.
  Where choose_counts(Where where) {
    const Specification& asked = criteria_.specification();
    const bool by_image = !asked.images.empty() || !asked.library_images.empty() ||
                          !asked.excluded_images.empty() ||
                          !asked.excluded_library_images.empty() || asked.own_code_only;
    const bool by_label = std::ranges::any_of(asked.labels, [&](const LabelChoice& choice) {
      return std::ranges::any_of(profile_.hosts, [&](const Host& host) {
        return find_label(host.labels, choice.key) == nullptr;
      });
    });
    SumAxes axes;
    axes.keep({SumAxis::kContext, SumAxis::kImage}, by_image)
        .keep({SumAxis::kContext}, !asked.comms.empty());
    axes.keep({SumAxis::kHostLabels, SumAxis::kCgroup, SumAxis::kContext, SumAxis::kLabels},
              by_label);
    axes.keep({SumAxis::kCgroup}, !asked.cgroups.empty())
        .keep({SumAxis::kCpu}, !asked.cpus.empty());
    axes.keep({SumAxis::kPid}, !asked.tgids.empty()).keep({SumAxis::kTid}, !asked.tids.empty());
    axes.keep({SumAxis::kOrigin, SumAxis::kPid, SumAxis::kStarted}, !asked.trees.empty());
    if (axes.empty()) return where;

    const std::vector<SumRow> rows = axes.sum(server_, where);
    CatalogBuilder catalog;
    NameReader names(server_, with_margins(time_), catalog);
    Slice slice;
    CountTable tasks(slice.tasks, slice.counts);
    SumDecoder decoder(names, catalog, tasks, roster_, nullptr);
    decoder.fetch_names(rows);
    missing_names_ += names.missing();
    std::map<HostId, std::vector<Count>> by_host;
    for (std::size_t at = 0; at < rows.size(); ++at) {
      std::optional<Count> count = decoder.decode(axes, rows[at]);
      if (!count) continue;
      count->weight = at;
      by_host[slice.tasks[count->task].host].push_back(*count);
    }
    criteria_.consider(catalog.catalog().images);
    CountChooser chooser(criteria_, catalog.catalog());
    std::vector<SumRow> chosen;
    for (const auto& [host, counts] : by_host) {
      chooser.use_host(host, profile_.hosts[host].labels);
      for (const Count& count : counts) {
        if (chooser.chooses(count, slice.tasks[count.task])) chosen.push_back(rows[count.weight]);
      }
    }
    return chosen.size() == rows.size() ? where : where.add(axes.among(where, chosen));
  }

  [[nodiscard]] SumAxes axes_of_detail() const {
    const bool one_host = profile_.hosts.size() == 1;
    const bool hosts_apart = detail_.threads || detail_.hosts;
    SumAxes axes;
    axes.keep({SumAxis::kEvent, SumAxis::kContext, SumAxis::kLeaf})
        .keep({SumAxis::kCallers}, detail_.stacks);
    axes.keep({SumAxis::kLabels}, keeps_more_labels(detail_))
        .keep({SumAxis::kClock}, detail_.cpu_time);
    axes.keep({SumAxis::kCgroup}, detail_.threads || detail_.cgroups || one_host);
    axes.keep({SumAxis::kOrigin}, hosts_apart)
        .keep({SumAxis::kHostLabels}, !hosts_apart && !detail_.label.empty());
    return axes.keep({SumAxis::kPid, SumAxis::kTid, SumAxis::kStarted}, detail_.threads);
  }

  // The longest steps since the epoch that all of the Detail's steps are made of.
  [[nodiscard]] Nanoseconds stored_step() const {
    Nanoseconds step = detail_.time_step;
    if (step == 0 || detail_.step_around == nullptr) return step;
    for (const TimeRange range : profile_.coverage) {
      for (WallTime at = range.begin; at < range.end && step > kTick;) {
        const TimeRange around = detail_.step_around(at, detail_.time_step);
        step = std::gcd(step, std::gcd(around.begin, around.end));
        at = around.end;
      }
    }
    return step;
  }

  [[nodiscard]] WallTime step_holding(WallTime time) const {
    if (detail_.time_step == 0) return 0;
    if (detail_.step_around == nullptr) return round_down(time, detail_.time_step);
    return detail_.step_around(time, detail_.time_step).begin;
  }

  // Each process's last reading of a level in each step, with its time. One from before the
  // selected time held as that began, unless its process had ended.
  std::vector<SumRow> last_readings(const SumAxes& of_process, const Where& where,
                                    const ProcessTable& processes) {
    const WallTime begin = profile_.range().begin;
    std::map<std::tuple<EventId, WallTime, ProcessKey>, SumRow> last;
    SameProcesses same;
    for (SumRow& row : SumAxes(of_process).keep_time(stored_step()).sum(server_, where, kRowTime)) {
      const std::optional<ProcessKey> key = process_of(row);
      if (!key) continue;
      row.key.back() = row.largest;
      const Process* process = processes.find(*key);
      if (row.time() < begin && process != nullptr && process->end != 0 && process->end < begin)
        continue;
      SumRow& known = last[{event_of(row)->merged, step_holding(std::max(row.time(), begin)),
                            detail_.apart_by_recorder ? *key : same.first_key(*key)}];
      if (row.time() >= known.time()) known = row;
    }
    std::vector<SumRow> readings;
    readings.reserve(last.size());
    for (const auto& [key, reading] : last) readings.push_back(reading);
    return readings;
  }

  [[nodiscard]] std::optional<ProcessKey> process_of(const SumRow& row) const {
    const std::optional<HostId> host = roster_.host_of(row[SumAxis::kOrigin]);
    if (!host) return std::nullopt;
    return ProcessKey(*host, row[SumAxis::kPid], row[SumAxis::kStarted]);
  }

  // A reading replaces the one before, even if the specification chooses none of its counts.
  void add_levels(TimeRange time) {
    const std::string is_level = is_event(&FleetEvent::is_chosen_level);
    if (is_level == "0") return;
    time.begin = upkeep_.answerable(with_margins(time)).begin;
    Survey survey = survey_of(time);
    survey.keep_only_with(detail_.only_with);
    Where where = counts_of(time, survey).with(is_level);
    SumAxes of_process;
    of_process.keep({SumAxis::kEvent, SumAxis::kOrigin, SumAxis::kPid, SumAxis::kStarted});
    const bool needs_ends = detail_.time_step != 0 || time_.begin != 0;
    const ProcessTable processes = needs_ends ? read_processes(false) : ProcessTable();
    const std::vector<SumRow> readings = last_readings(of_process, where, processes);
    if (readings.empty()) return;
    where = choose_counts(where.add(of_process.keep_time(1).among(where, readings)));
    SumAxes axes = axes_of_detail().keep({SumAxis::kCpu}, detail_.cpus);
    if (detail_.time_step == 0) {
      return for_each_sum(axes, where, [&](const Count& count, FleetEvent& event, const SumRow&) {
        event.used = true;
        if (count.samples != 0 || count.weight != 0) table_.add(count);
      });
    }

    LatestLevels levels(detail_.apart_by_recorder);
    ProcessEnds ends;
    const auto step_of = [&](const SumRow& row) {
      return step_holding(std::max(row.time(), profile_.range().begin));
    };
    for (const SumRow& row : readings) {
      const ProcessKey key = process_of(row).value_or(ProcessKey());
      const auto& [host, pid, start] = key;
      levels.start(event_of(row)->merged, step_of(row), host, {.pid = pid, .process_start = start},
                   {});
      const Process* process = processes.find(key);
      ends[key] = process != nullptr && process->end != 0 ? process->end
                                                          : roster_.end_of(row[SumAxis::kOrigin]);
    }
    axes.keep({SumAxis::kOrigin, SumAxis::kPid, SumAxis::kStarted}).keep_time(1);
    for_each_sum(axes, where, [&](Count count, FleetEvent& event, const SumRow& row) {
      event.used = true;
      if (count.samples == 0 && count.weight == 0) return;
      const Task task = profile_.tasks[count.task];
      count.time = step_of(row);
      if (!detail_.threads)
        count.task = table_.task({task.host, 0, 0, 0, task.application, task.comm, task.cgroup});
      levels.add(count, task.host, task, {});
    });
    add_levels_over_time(levels, ends, profile_);
  }

  // Calls visit(Count, FleetEvent&, const SumRow&).
  template <typename Visit>
  void for_each_sum(const SumAxes& axes, const Where& where, Visit visit) {
    // A flame graph's usual case, in which two columns less save the server a third of its time.
    const bool is_plain =
        events_.size() == 1 && events_[0].event.measure.sampled && !detail_.cpu_time;
    const std::vector<SumRow> rows =
        is_plain ? SumAxes(axes).fix(SumAxis::kEvent, events_[0].id).sum(server_, where, "")
                 : axes.sum(server_, where);
    decoder_.fetch_names(rows);
    for (const SumRow& row : rows) {
      FleetEvent* event = event_of(row);
      if (event == nullptr) {
        ++missing_names_;
      } else if (std::optional<Count> count = decoder_.decode(axes, row)) {
        count->event = event->merged;
        visit(*count, *event, row);
      }
    }
  }

  void add_counts(Where chosen) {
    chosen.add(fmt::format("{} OR {}", is_event(&FleetEvent::is_chosen_sum),
                           detail_.cpu_time ? "clock" : "0"));
    CountTable cpu_time(profile_.tasks, profile_.cpu_time);
    for_each_sum(
        axes_of_detail().keep({SumAxis::kCpu}, detail_.cpus).keep_time(stored_step()), chosen,
        [&](Count count, FleetEvent& event, const SumRow& row) {
          count.time = step_holding(count.time);
          const Labels& labels = catalog_.catalog().labels[count.label];
          if (count.samples == 0 && !detail_.calls && find_label(labels, kCalleesKey) != nullptr)
            return;
          if (event.chosen) table_.add(count);
          event.used |= event.chosen;
          if (row[SumAxis::kClock] == 0) return;
          count.event = 0;
          count.callers = stack_root(StackEnd::kNotRecorded);
          if (!detail_.stacks) count.leaf = kUnmappedLocation;
          cpu_time.add(count);
        });
  }

  void add_long_waits(const Where& waits) {
    const Where long_ones =
        waits.with(fmt::format("longest >= {} AND ticks < {}", kShortestLongWait, kHour / kTick));
    for_each_sum(axes_of_detail().keep_time(1), long_ones,
                 [&](Count count, FleetEvent&, const SumRow&) {
                   count.time = round_down(count.time, kTick);
                   const Labels& labels = catalog_.catalog().labels[count.label];
                   long_waits_.add(count, label_value(labels, kStateKey) == kRunnableState);
                 });
  }

  void add_surroundings() {
    const auto has_waits = [](const FleetEvent& event) { return event.used && event.is_off_cpu(); };
    if (!detail_.surroundings || !detail_.threads || std::ranges::none_of(events_, has_waits))
      return;
    CountTable surroundings(profile_.tasks, profile_.surroundings);
    const std::string is_wait = is_event(&FleetEvent::is_off_cpu);
    for (const TimeRange margin : margins_of(profile_.range(), time_)) {
      if (upkeep_.answerable(margin) != margin) continue;
      const Where where = choose_counts(counts_of(margin, survey_of(margin)));
      if (detail_.long_waits) add_long_waits(where.with(is_wait));
      for_each_sum(axes_of_detail(), where.with("clock OR " + is_wait),
                   [&](Count count, const FleetEvent& event, const SumRow&) {
                     if (!event.is_off_cpu()) count = {.task = count.task, .weight = count.weight};
                     count.event = 0;
                     surroundings.add(count);
                   });
    }
  }

  // An import may be one long segment, so only a daemon's are bounded in time.
  ProcessTable read_processes(bool of_commands) {
    std::vector<std::uint64_t> recordings;
    bool daemons = true;
    for (const KnownOrigin& origin : roster_.origins()) {
      if (!roster_.host_of(origin.stored_id) || (of_commands && origin.recording.command.empty()))
        continue;
      recordings.push_back(origin.recording_id());
      daemons &= origin.recording.expires;
    }
    Where where = upkeep_.rows_of(daemons ? with_margins(time_) : TimeRange::always());
    where.add(where.among({"recording"}, recordings));
    ProcessTable table;
    server_.select(fmt::format("SELECT origin, processes FROM {} WHERE kind = 0 AND "
                               "notEmpty(processes) AND {} ORDER BY hour, slot, tick, nanos",
                               server_.table("samples"), where.sql()),
                   where, [&](AnswerRow& row) {
                     const std::uint64_t origin = row.number();
                     if (const std::optional<HostId> host = roster_.host_of(origin))
                       table.add(*host, roster_.end_of(origin),
                                 unpack_processes(bytes_of(row.text())));
                   });
    return table;
  }

  Profile finish() && {
    profile_.long_waits = std::move(long_waits_).finish();
    static_cast<Catalog&>(profile_) = std::move(catalog_).finish();
    std::map<EventId, Event> used;
    for (const FleetEvent& it : events_) {
      if (!it.used) continue;
      Event& form = used.try_emplace(it.merged, it.event).first->second;
      take_later_form(form, it.event, detail_, profile_);
    }
    std::vector<EventId> new_ids(events_.size());
    for (const auto& [id, event] : used) {
      new_ids[id] = profile_.events.size();
      profile_.events.push_back(event);
    }
    for (Count& count : profile_.counts) count.event = new_ids[count.event];
    for (Count& wait : profile_.long_waits) wait.event = new_ids[wait.event];
    for (Count& level : profile_.earlier_levels) level.event = new_ids[level.event];
    add_closing_notices(profile_);
    if (missing_names_ + names_.missing() != 0) {
      profile_.damage.push_back(
          {server_.url(), server_.url() + " lacks some of their names, so they count as unknown; "
                                          "a replica may be behind"});
    }
    return std::move(profile_);
  }

  ClickHouse& server_;
  Criteria criteria_;
  const Detail detail_;
  const Upkeep upkeep_;
  const TimeRange time_;
  Roster roster_;
  Profile profile_;
  CatalogBuilder catalog_;
  NameReader names_;
  CountTable table_{profile_.tasks, profile_.counts};
  SumDecoder decoder_{names_, catalog_, table_, roster_, &detail_};
  LongWaits long_waits_{time_};
  std::vector<FleetEvent> events_;
  std::size_t missing_names_ = 0;
};

}  // namespace

std::optional<Profile> load_from_fleet(ClickHouse& server, const Specification& specification,
                                       const Detail& detail, TimeRange time) {
  return FleetLoader(server, specification, detail, time).load();
}

}  // namespace oprof
