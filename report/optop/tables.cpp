#include "report/optop/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/analysis/load.h"

namespace oprof::top {
namespace {

struct GroupingNames {
  std::string_view word;
  std::string_view column;
  std::string_view title;
};
constexpr std::array<GroupingNames, 5> kGroupings = {{{"program", "Program", "Programs"},
                                                      {"process", "Process", "Processes"},
                                                      {"thread", "Thread", "Threads"},
                                                      {"cpu", "CPU", "CPUs"},
                                                      {"cgroup", "Cgroup", "Cgroups"}}};
constexpr const char* kNotSampled = "This function has no samples in this time.";

const GroupingNames& names_of(Grouping grouping) {
  return kGroupings[static_cast<std::size_t>(grouping)];
}

std::string percent_text(double percent) { return fmt::format("{:.2f}%", percent); }

Tone tone_of(const Image& image) {
  if (image.in_kernel()) return Tone::kKernel;
  if (image.kind == ImageKind::kJit || image.kind == ImageKind::kAnonymous) return Tone::kJit;
  return base_name(image.path).find(".so") == std::string_view::npos ? Tone::kGood : Tone::kLibrary;
}

void sort_rows(std::vector<Row>& rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.percent > b.percent; });
}

struct Group {
  const Count* example = nullptr;
  Tally tally;
  Nanoseconds cpu_time = 0;
  std::unordered_map<FunctionId, std::uint64_t> weights;

  void add(const Count& count, FunctionId function) {
    if (example == nullptr || count.task > example->task) example = &count;
    tally += Tally::of(count);
    weights[function] += count.weight;
  }
  [[nodiscard]] FunctionId hottest() const {
    const auto lighter = [](const auto& a, const auto& b) { return a.second < b.second; };
    return std::max_element(weights.begin(), weights.end(), lighter)->first;
  }
};

}  // namespace

Grouping parse_grouping(std::string_view word) {
  for (std::size_t at = 0; at < kGroupings.size(); ++at) {
    if (equals_ignoring_case(word, kGroupings[at].word)) return static_cast<Grouping>(at);
  }
  throw Error(fmt::format("cannot group by '{}'", word),
              "choose program, process, thread, cpu or cgroup");
}

Grouping next_grouping(Grouping grouping) {
  return static_cast<Grouping>((static_cast<std::size_t>(grouping) + 1) % kGroupings.size());
}

Detail grouping_detail(Grouping grouping) {
  return {.stacks = true,
          .threads = grouping == Grouping::kProcess || grouping == Grouping::kThread,
          .cpus = grouping == Grouping::kCpu,
          .cpu_time = true};
}

std::string_view grouping_title(Grouping grouping) { return names_of(grouping).title; }

std::string format_amount(const Scale& scale, Tally tally) {
  const std::uint64_t value = scale.value(tally);
  return scale.waiting ? format_duration(static_cast<Nanoseconds>(value)) : std::to_string(value);
}

Scope::Scope(const Snapshot& snapshot, EventId event, Grouping grouping, std::string_view group)
    : snapshot_(snapshot),
      profile_(snapshot.profile),
      event_(event),
      grouping_(grouping),
      filter_(of_event(event)) {
  if (group == kEverything) return;
  std::vector<bool> wanted(profile_.counts.size());
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    wanted[at] = profile_.counts[at].event == event && group_key(profile_.counts[at]) == group;
  }
  filter_ = [wanted = std::move(wanted), first = profile_.counts.data()](const Count& count) {
    return wanted[&count - first];
  };
}

std::string Scope::group_key(const Count& count) const {
  const Task& task = profile_.tasks[count.task];
  switch (grouping_) {
    case Grouping::kProgram:
      return ":" + profile_.images[task.application].path;
    case Grouping::kProcess:
      return fmt::format("{}:{}", task.pid, task.process_start);
    case Grouping::kThread:
      return fmt::format("{}:{}", task.tid, task.process_start);
    case Grouping::kCpu:
      return std::to_string(count.cpu);
    case Grouping::kCgroup:
      break;
  }
  return ":" + profile_.strings[task.cgroup];
}

std::string Scope::group_name(const Count& count) const {
  const Task& task = profile_.tasks[count.task];
  const Image& program = profile_.images[task.application];
  const std::string& comm = profile_.strings[task.comm];
  switch (grouping_) {
    case Grouping::kProgram:
      return std::string(program.in_kernel() ? "kernel threads" : image_name(program));
    case Grouping::kProcess:
      return fmt::format("{} {}", program.in_kernel() ? comm : image_name(program), task.pid);
    case Grouping::kThread:
      return fmt::format("{} {}", comm, task.tid);
    case Grouping::kCpu:
      return count.cpu == kAnyCpu ? "any CPU" : fmt::format("CPU {}", count.cpu);
    case Grouping::kCgroup:
      break;
  }
  return task.cgroup == kEmptyString ? "[unknown]" : profile_.strings[task.cgroup];
}

std::string Scope::function_key(FunctionId function) const {
  const Symbol& symbol = snapshot_.functions.symbol(function);
  const Image& image = snapshot_.functions.image(function);
  // A JIT moves a method when it compiles it again.
  return fmt::format("{:x} {} {}", image.kind == ImageKind::kJit ? 0 : symbol.start, symbol.name,
                     image.path);
}

std::optional<FunctionId> Scope::find_function(std::string_view key) const {
  for (FunctionId function = 1; function < snapshot_.functions.size(); ++function) {
    if (function_key(function) == key) return function;
  }
  return std::nullopt;
}

std::string Scope::amount_title() const {
  return snapshot_.scales[event_].waiting ? "Time" : "Samples";
}

Row Scope::tally_row(Tally part, Tally whole) const {
  const double percent = percent_of(part, whole);
  return {.percent = percent,
          .figures = {percent_text(percent), format_amount(snapshot_.scales[event_], part)}};
}

Row Scope::function_row(FunctionId function, Tally part, Tally whole) const {
  Row row = tally_row(part, whole);
  row.name = printable(snapshot_.functions.name(function));
  if (function == kTruncatedFunction) return row;
  row.key = function_key(function);
  row.note = printable(image_name(snapshot_.functions.image(function)));
  row.note_tone = tone_of(snapshot_.functions.image(function));
  return row;
}

bool Scope::has_stacks() const {
  return std::any_of(profile_.counts.begin(), profile_.counts.end(), [&](const Count& count) {
    return count.event == event_ && count.callers != stack_root(StackEnd::kNotRecorded);
  });
}

CallGraph Scope::graph() const {
  return call_graph(snapshot_.functions, top_down_tree(snapshot_.functions, filter_));
}

Table Scope::groups() const {
  std::map<std::string, Group> groups;
  Group all;
  for (const Count& count : profile_.counts) {
    if (!filter_(count)) continue;
    groups[group_key(count)].add(count, snapshot_.functions.at(count.leaf));
    all.add(count, snapshot_.functions.at(count.leaf));
  }
  Table table{.titles = {.figures = {"Share", amount_title()},
                         .name = std::string(names_of(grouping_).column),
                         .note = "Hottest function"}};
  if (groups.empty()) return table;
  const Nanoseconds timed = time_within(profile_.timed_coverage, profile_.range());
  const bool has_cpus = timed > 0 && !snapshot_.scales[event_].waiting;
  if (has_cpus) table.titles.figures.emplace_back("CPUs");
  for (const Count& count : profile_.cpu_time) {
    const auto group = groups.find(group_key(count));
    if (group != groups.end()) group->second.cpu_time += busy_time(profile_, count);
    all.cpu_time += busy_time(profile_, count);
  }
  const std::optional<double> factor = loss_factor(profile_);
  const char* mark = profile_.lossy_ranges.empty() ? "" : factor ? "~" : ">";
  const auto add = [&](std::string_view key, const std::string& name, const Group& group) {
    Row& row = table.rows.emplace_back(tally_row(group.tally, all.tally));
    row.key = key;
    row.name = printable(name);
    row.note = printable(snapshot_.functions.name(group.hottest()));
    if (!has_cpus) return;
    row.figures.push_back(fmt::format(
        "{}{:.2f}", mark, factor.value_or(1) * static_cast<double>(group.cpu_time) / timed));
  };
  add(kEverything, "All", all);
  table.rows.front().name_tone = Tone::kStrong;
  for (const auto& [key, group] : groups) add(key, group_name(*group.example), group);
  sort_rows(table.rows);
  table.rows.front().percent = 0;  // Its bar would only shorten the others.
  return table;
}

Table Scope::functions() const {
  const CallGraph calls = graph();
  const bool stacks = has_stacks();
  std::vector<FunctionId> sampled;
  for (FunctionId function = 1; function < calls.entries.size(); ++function) {
    if (!calls.entries[function].total.empty()) sampled.push_back(function);
  }
  std::stable_sort(sampled.begin(), sampled.end(), [&](FunctionId a, FunctionId b) {
    return std::pair(calls.entries[a].self.weight, calls.entries[a].total.weight) >
           std::pair(calls.entries[b].self.weight, calls.entries[b].total.weight);
  });
  Table table{.titles = {.figures = {"Self", amount_title()}, .name = "Function", .note = "Image"}};
  if (stacks) table.titles.figures.emplace_back("Total");
  for (const FunctionId function : sampled) {
    const CallGraph::Entry& entry = calls.entries[function];
    Row& row = table.rows.emplace_back(function_row(function, entry.self, calls.total));
    if (stacks) row.figures.push_back(percent_text(percent_of(entry.total, calls.total)));
  }
  return table;
}

Table Scope::calls(std::string_view key) const {
  Table table{.titles = {.figures = {"Share", amount_title()}, .name = "Function", .note = "Image"},
              .first_key = std::string(kOwnRow)};
  const CallGraph calls = graph();
  const std::optional<FunctionId> function = find_function(key);
  if (!function || calls.entries[*function].total.empty()) return {.message = kNotSampled};
  const CallGraph::Entry& entry = calls.entries[*function];
  const auto add_arcs = [&](const char* title, const std::vector<CallGraph::Arc>& arcs, char mark) {
    if (arcs.empty()) return;
    table.rows.emplace_back();
    table.rows.push_back({.name = title, .name_tone = Tone::kStrong});
    for (const CallGraph::Arc& arc : arcs) {
      Row& row = table.rows.emplace_back(function_row(arc.function, arc.tally, entry.total));
      // One function may be both a caller and a callee, and keys must differ.
      if (!row.key.empty()) row.key.insert(0, 1, mark);
    }
  };
  Row& own = table.rows.emplace_back(function_row(*function, entry.self, entry.total));
  own.key = kOwnRow;
  own.name = "[self] " + own.name;
  own.name_tone = Tone::kStrong;
  table.rows.push_back(
      {.name = fmt::format("With its callees it has {} of the samples. Shares here are of those.",
                           percent_text(percent_of(entry.total, calls.total))),
       .name_tone = Tone::kFaint});
  add_arcs("Called by", entry.callers, '<');
  add_arcs("Calls", entry.callees, '>');
  return table;
}

Table Scope::code(std::string_view key, bool assembly, Lister& lister) const {
  const std::optional<FunctionId> function = find_function(key);
  std::map<LocationId, Tally> tallies;
  Tally self;
  for (const Count& count : profile_.counts) {
    if (snapshot_.functions.at(count.leaf) != function || !filter_(count)) continue;
    tallies[count.leaf] += Tally::of(count);
    self += Tally::of(count);
  }
  if (tallies.empty()) return {.message = "No sample fell in this function's own code."};
  std::vector<LocationId> locations;
  locations.reserve(tallies.size());
  for (const auto& [location, tally] : tallies) locations.push_back(location);
  const Listing listing =
      assembly ? lister.assembly(profile_, locations) : lister.source(profile_, locations);

  Table table{.titles = {.figures = {"Self", amount_title(), assembly ? "Address" : "Line"},
                         .name = assembly ? "Instruction" : "Source"},
              .message = listing.note,
              .bars = false};
  std::string heading;
  std::uint64_t most = 0;
  for (const ListingLine& line : listing.lines) {
    if (line.at.empty()) {
      heading = line.text;
      table.rows.push_back({.name = line.text, .name_tone = Tone::kAccent});
      continue;
    }
    Tally tally;
    for (const LocationId location : line.locations) tally += tallies[location];
    Row& row =
        table.rows.emplace_back(tally.empty() ? Row{.figures = {"", ""}} : tally_row(tally, self));
    row.key = line.at + (assembly ? "" : heading);
    row.figures.push_back(line.at);
    row.name = line.text;
    row.name_tone = tally.empty() ? Tone::kFaint : Tone::kPlain;
    if (tally.weight > most) table.first_key = row.key;
    most = std::max(most, tally.weight);
  }
  return table;
}

}  // namespace oprof::top
